package redis

import (
	"embed"
	"fmt"

	goredis "github.com/redis/go-redis/v9"

	"github.com/countersign/countersign/bot"
)

//go:embed scripts/*.lua
var scriptFiles embed.FS

// Each file says what its script takes and returns.
var (
	submitScript = loadScript("submit")
	claimScript  = loadScript("claim")
	renewScript  = loadScript("renew")
	inboxScript  = loadScript("inbox")
	commitScript = loadScript("commit")
	sweepScript  = loadScript("sweep")
	taggedScript = loadScript("tagged")
	takeScript   = loadScript("take")
)

type script struct{ source, hash string }

func loadScript(name string) *script {
	source := fmt.Sprintf("local FORMAT = '%d'\n%s%s", bot.Format, readScript("common"), readScript(name))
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
