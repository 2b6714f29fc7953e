package redis

import (
	"embed"
	"fmt"
	"slices"

	goredis "github.com/redis/go-redis/v9"

	"github.com/countersign/countersign/bot"
)

//go:embed scripts/*.lua
var scriptFiles embed.FS

// Each file says what its script takes and returns.
var (
	submitScript       = loadScript("submit")
	claimScript        = loadScript("claim")
	renewScript        = loadScript("renew")
	inboxScript        = loadScript("inbox")
	commitScript       = loadScript("commit")
	sweepScript        = loadScript("sweep", "delete")
	taggedScript       = loadScript("tagged")
	takeScript         = loadScript("take")
	putScript          = loadScript("put")
	eraseScript        = loadScript("erase", "delete")
	reserveScript      = loadScript("reserve", "ledger")
	exportThreadScript = loadScript("export_thread")
	importThreadScript = loadScript("import_thread")
	auditEndScript     = loadScript("audit_end")
	settleScript       = loadScript("settle", "ledger")
)

type script struct{ source, hash string }

// loadScript puts before a script the files whose functions it uses. Redis defines those afresh for
// each call, so common.lua has only what a turn needs.
func loadScript(name string, uses ...string) *script {
	text := fmt.Appendf(nil, "local FORMAT = '%d'\n", bot.Format)
	for _, file := range slices.Concat([]string{"common"}, uses, []string{name}) {
		text = append(text, readScript(file)...)
	}
	source := string(text)
	return &script{source: source, hash: goredis.NewScript(source).Hash()}
}

func readScript(name string) []byte {
	text, err := scriptFiles.ReadFile("scripts/" + name + ".lua")
	if err != nil {
		panic(err)
	}
	return text
}

// on prepares a call of the script on one partition.
func (s *script) on(p partition, args ...any) *call {
	return &call{partition: p, script: s, args: append([]any{"evalsha", s.hash, 1, p.prefix()}, args...)}
}
