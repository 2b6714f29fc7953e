package audit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/countersign/countersign/bot"
)

// Checkpoint sums up the log at one moment. Kept out of the store's reach, it shows later that the
// rows up to then are unchanged, even if someone has rebuilt the chains.
type Checkpoint struct {
	Rows   int64      `json:"rows"`
	Chains []ChainSum `json:"chains"`
}

// ChainSum is the SHA-256 of the digests of a chain's first Rows rows.
type ChainSum struct {
	Rows   int64  `json:"rows"`
	SHA256 string `json:"sha256"`
}

// Tampering is where a chain stops being what was written.
type Tampering struct {
	Chain int
	Row   int64
	What  string
}

func (t *Tampering) Error() string {
	return fmt.Sprintf("the audit log is not intact: chain %d, row %d: %s", t.Chain, t.Row, t.What)
}

// Verify reads every row. earlier may be empty. A log that is not intact gives a *Tampering.
func Verify(ctx context.Context, log bot.AuditLog, earlier Checkpoint) (now Checkpoint, err error) {
	heads, err := log.AuditHeads(ctx)
	if err != nil {
		return now, fmt.Errorf("read the audit log: %w", err)
	}
	if len(earlier.Chains) > 0 && len(earlier.Chains) != len(heads) {
		return now, fmt.Errorf("the checkpoint has %d chains and this store %d, so it is from another store", len(earlier.Chains), len(heads))
	}
	for chain, head := range heads {
		var known ChainSum
		if len(earlier.Chains) > 0 {
			known = earlier.Chains[chain]
		}
		sum, err := verifyChain(ctx, log, chain, head, known)
		if err != nil {
			return now, err
		}
		now.Rows, now.Chains = now.Rows+sum.Rows, append(now.Chains, sum)
	}
	return now, nil
}

// verifyChain also takes rows beyond head, which the bot may have added since it was read.
func verifyChain(ctx context.Context, log bot.AuditLog, chain int, head bot.AuditHead, known ChainSum) (ChainSum, error) {
	var previous bot.StoredAuditRow
	running := sha256.New()
	sum := func() string { return hex.EncodeToString(running.Sum(nil)) }
	for row, err := range log.AuditRows(ctx, chain, time.Time{}) {
		if err != nil {
			return ChainSum{}, fmt.Errorf("read the audit log: %w", err)
		}
		digest := bot.RowDigest(row.Data)
		_, _ = io.WriteString(running, digest) // a hash never fails
		var what string
		switch {
		case row.Seq != previous.Seq+1:
			what = "it is missing or out of order"
		case row.Link != bot.ChainLink(previous.Link, digest) || row.Seq == head.Seq && row.Link != head.Link:
			what = "it has been changed or moved"
		case row.At.Before(previous.At) || misfiled(row):
			what = "its time has been changed"
		case row.Seq == known.Rows && sum() != known.SHA256:
			what = "it, or a row before it, differs from the checkpoint"
		}
		if what != "" {
			return ChainSum{}, &Tampering{chain, previous.Seq + 1, what}
		}
		previous = row
	}
	if want := max(head.Seq, known.Rows); previous.Seq < want {
		return ChainSum{}, &Tampering{chain, previous.Seq + 1, fmt.Sprintf("the last %d rows are missing", want-previous.Seq)}
	}
	return ChainSum{previous.Seq, sum()}, nil
}

// misfiled reports whether a search by time would miss the row.
func misfiled(row bot.StoredAuditRow) bool {
	var entry struct {
		At time.Time `json:"at"`
	}
	return json.Unmarshal(row.Data, &entry) != nil || row.At.Before(entry.At) || row.At.After(entry.At.Add(lateness))
}
