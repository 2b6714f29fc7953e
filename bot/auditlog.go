package bot

import (
	"context"
	"crypto/sha1" //nolint:gosec // see ChainLink
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"time"
)

// AuditLog reads the rows that commits wrote. They form one or more chains, and a thread always
// writes to the same one.
type AuditLog interface {
	// AuditHeads gives the end of every chain, empty ones included, in a fixed order. A head is
	// stored apart from the rows, so that cutting off the newest rows shows.
	AuditHeads(ctx context.Context) ([]AuditHead, error)

	// AuditRows yields one chain's rows in order, reading in pages. It seeks straight to the first
	// row with At not before since, or starts at the beginning if since is zero.
	AuditRows(ctx context.Context, chain int, since time.Time) iter.Seq2[StoredAuditRow, error]
}

// AuditRow is one row to append.
type AuditRow struct {
	// At is raised by the store, if need be, so that it never falls within a chain.
	At   time.Time
	Data []byte
}

// StoredAuditRow is a row in its chain.
type StoredAuditRow struct {
	AuditRow
	// Seq counts from 1 in each chain.
	Seq int64
	// Link is ChainLink of the previous row's Link, or "" for the first row, and RowDigest of Data.
	Link string
}

// AuditHead is the Seq and Link of a chain's newest row.
type AuditHead struct {
	Seq  int64
	Link string
}

// RowDigest is the SHA-256 of a row, in hex.
func RowDigest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// ChainLink ties a row to the rows before it. It uses SHA-1 because a Redis script has no other
// hash; it only ever hashes digests, which leaves no room for a crafted collision.
func ChainLink(previousLink, rowDigest string) string {
	sum := sha1.Sum([]byte(previousLink + rowDigest)) //nolint:gosec // see above
	return hex.EncodeToString(sum[:])
}
