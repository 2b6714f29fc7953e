package redis

import (
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/countersign/countersign/bot"
)

// partitions is part of the stored format, as is partitionOf: changing either strands every thread.
const partitions = 16

// A partition is the keys that share one hash tag, and so one server and one audit chain. Scripts
// name keys too, and some that only they use.
type partition int

func partitionOf[T ~string](name T) partition {
	return partition(crc32.ChecksumIEEE([]byte(name)) % partitions)
}

// keyPrefix starts every key, and opens its hash tag.
const keyPrefix = "countersign:{"

var prefixes = func() (list [partitions]string) {
	for i := range list {
		list[i] = keyPrefix + strconv.Itoa(i) + "}:"
	}
	return list
}()

func (p partition) prefix() string { return prefixes[p] }

func (p partition) thread(id bot.ThreadID) string { return p.prefix() + "thread:" + string(id) }

// due names the format too, so that threads in a newer one never stand in the way of a claim.
func (p partition) due(format int, platform string) string {
	return p.prefix() + "due:" + strconv.Itoa(format) + ":" + platform
}

func (p partition) transcript(id bot.ThreadID) string { return p.prefix() + "transcript:" + string(id) }

func (p partition) committed() string { return p.prefix() + "committed" }

func (p partition) values() string { return p.prefix() + "values" }

func (p partition) counters(period string) string { return p.prefix() + "counters:" + period }

func (p partition) audit() string { return p.prefix() + "audit" }

func (p partition) auditHead() string { return p.prefix() + "audit_head" }

func (p partition) seen(id bot.ThreadID, key string) string {
	return p.prefix() + "seen:" + strconv.Itoa(len(id)) + ":" + string(id) + ":" + key
}

func (p partition) uses(key string) string { return p.prefix() + "uses:" + key }

func (p partition) settled(id string) string { return p.prefix() + "settled:" + id }

func (p partition) restoring() string { return p.prefix() + "restoring" }

// storedKey is a key taken apart: "countersign:{partition}:kind:name".
type storedKey struct {
	partition  partition
	kind, name string
}

func parseKey(key string) (parsed storedKey, ok bool) {
	for p := range partition(partitions) {
		if rest, ok := strings.CutPrefix(key, p.prefix()); ok {
			kind, name, _ := strings.Cut(rest, ":")
			return storedKey{p, kind, name}, true
		}
	}
	return storedKey{}, false
}
