package redis

import (
	"hash/crc32"
	"strconv"

	"github.com/countersign/countersign/bot"
)

// partitions is part of the stored format, as is partitionOf: changing either strands every thread.
const partitions = 16

// A partition is the keys that share one hash tag, and so one server and one audit chain. The keys
// that only scripts use are named in the scripts.
type partition int

func partitionOf[T ~string](name T) partition {
	return partition(crc32.ChecksumIEEE([]byte(name)) % partitions)
}

var prefixes = func() (list [partitions]string) {
	for i := range list {
		list[i] = "countersign:{" + strconv.Itoa(i) + "}:"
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
