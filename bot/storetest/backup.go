package storetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
)

var backupTests = []func(*fixture){
	exportGivesEverythingWritten, importedRecordsWorkAndExportUnchanged, importRefusesAStoreInUse, aBackupRefusesNewerThreads,
}

func millis(offset time.Duration) int64 { return at(offset).UnixMilli() }

// lines puts records in a form to compare. It leaves out empty chains, whose number differs by store.
func (f *fixture) lines(records []backup.Record) (lines []string) {
	for _, record := range records {
		if record.AuditHead == nil || record.AuditHead.Seq > 0 {
			line, err := json.Marshal(record)
			f.must(err)
			lines = append(lines, string(line))
		}
	}
	slices.Sort(lines)
	return lines
}

func (f *fixture) wantExported(want []backup.Record) {
	f.Helper()
	var records []backup.Record
	f.must(f.store.Backup.Export(f.Context(), func(record backup.Record) error {
		records = append(records, record)
		return nil
	}))
	gotLines, wantLines := f.lines(records), f.lines(want)
	for i := range min(len(gotLines), len(wantLines)) {
		equal(f, "record", gotLines[i], wantLines[i])
	}
	equal(f, "records", len(gotLines), len(wantLines))
}

func (f *fixture) restore(records ...backup.Record) error {
	return f.store.Backup.Import(f.Context(), func(yield func(backup.Record, error) bool) {
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
	})
}

func exportGivesEverythingWritten(f *fixture) {
	f.wantExported(nil)
	f.settle(thread, bot.Change{Append: entries("a", "b"), Tag: []string{"open", "dropped"}, Audit: auditRows(start, "row"), Due: at(time.Hour)})
	f.hold(thread)
	f.commit(f.claimOne(at(leaseFor)).Lease, bot.Change{
		Version: 2, Now: at(time.Second), State: []byte("state"), Consumed: 1, TranscriptStart: 1, Untag: []string{"dropped"},
	})
	f.submit(bot.Submission{Thread: "slack:new:1", Key: "a:b", Data: []byte("hello")})
	f.take("uses", 2, time.Minute, start)
	f.must(f.store.Put(f.Context(), "key", []byte("value")))
	f.spend("settled", start, amount("ann", math.MaxInt64))
	f.reserve("open", start, holdOf("bob", 1, 1))

	chain := slices.IndexFunc(f.chains(), func(rows []bot.StoredAuditRow) bool { return len(rows) > 0 })
	head := backup.AuditHead{Chain: chain, Seq: 1, At: millis(0), Link: bot.ChainLink("", bot.RowDigest([]byte("row")))}
	f.wantExported([]backup.Record{
		{Thread: &backup.Thread{
			ID: thread, Format: bot.Format, Version: 2, Committed: millis(time.Second), State: []byte("state"),
			Leased: true, Failures: 1, Due: new(millis(2 * leaseFor)), Tags: []string{"open"},
			Consumed: 1, Inbox: entries("first"), TranscriptStart: 1, Transcript: entries("a", "b"),
		}},
		{Thread: &backup.Thread{ID: "slack:new:1", Format: bot.Format, Due: new(millis(0)), Inbox: entries("hello")}},
		{Seen: &backup.Seen{Thread: thread, Key: "key-1", Expires: millis(bot.DedupeWindow)}},
		{Seen: &backup.Seen{Thread: thread, Key: "key-2", Expires: millis(bot.DedupeWindow)}},
		{Seen: &backup.Seen{Thread: "slack:new:1", Key: "a:b", Expires: millis(bot.DedupeWindow)}},
		{Use: &backup.Use{Key: "uses", Expires: millis(time.Minute)}},
		{Value: &backup.Value{Key: "key", Value: []byte("value")}},
		{Counter: &backup.Counter{Period: "day", Name: "ann", Total: math.MaxInt64}},
		{Settled: &backup.Settled{ID: "settled", Expires: millis(time.Hour)}},
		{AuditRow: &backup.AuditRow{AuditHead: head, Data: []byte("row")}},
		{AuditHead: &head},
	})
}

func importedRecordsWorkAndExportUnchanged(f *fixture) {
	records := []backup.Record{
		{Thread: &backup.Thread{
			ID: thread, Format: bot.Format, Version: 7, Committed: millis(0), State: []byte("state"), Failures: 2, Due: new(millis(time.Hour)),
			Tags: []string{"mine", "open"}, Consumed: 4, Inbox: entries("e", "f"), TranscriptStart: 1, Transcript: entries("a", "\x00\xff"),
		}},
		{Seen: &backup.Seen{Thread: thread, Key: "k", Expires: millis(time.Hour)}},
		{Use: &backup.Use{Key: "uses", Expires: millis(time.Minute)}},
		{Use: &backup.Use{Key: "uses", Expires: millis(time.Minute)}},
		{Value: &backup.Value{Key: "empty"}},
		{Counter: &backup.Counter{Period: "day", Name: "ann", Total: 5}},
		{Settled: &backup.Settled{ID: "settled", Expires: millis(time.Hour)}},
	}
	for i := range manyPages {
		idle := &backup.Thread{ID: numbered(i), Format: bot.Format, Version: 1, Committed: millis(-time.Hour), State: fmt.Append(nil, i), Consumed: 1}
		records = append(records, backup.Record{Thread: idle})
	}
	f.must(f.restore(records...))
	f.wantExported(records)

	equal(f, "listed", len(f.threads(bot.ThreadStamp{})), 1+manyPages)
	equal(f, "swept", f.sweep(start), manyPages)
	equal(f, "tagged", f.tagged("open"), []string{"state"})
	equal(f, "a duplicate is accepted", f.submit(bot.Submission{Key: "k"}).Accepted, false)
	equal(f, "retry", f.take("uses", 2, time.Minute, start), at(time.Minute))
	equal(f, "an empty value is nil", f.get("empty") == nil, false)
	f.spend("settled", start, amount("ann", 5))
	equal(f, "totals", f.totals("day"), map[string]int64{"ann": 5})

	equal(f, "next", f.claimNone(start), at(time.Hour))
	held := f.claimOne(at(time.Hour))
	equal(f, "thread", held, bot.Thread{
		Lease: held.Lease, Version: 7, Failures: 2, State: []byte("state"), Transcript: entries("\x00\xff"), Inbox: inputs(5, "e", "f"),
	})
	f.submit(bot.Submission{Data: []byte("g"), Now: at(time.Hour)})
	equal(f, "inbox", f.commit(held.Lease, bot.Change{Version: 8, Consumed: 6, Append: entries("c"), Untag: []string{"open"}}).Inbox, inputs(7, "g"))
	equal(f, "transcript", collect(f, f.store.Transcript(f.Context(), thread)), entries("a", "\x00\xff", "c"))
	equal(f, "untagged", f.tagged("open"), nil)
}

func importRefusesAStoreInUse(f *fixture) {
	f.must(f.store.Put(f.Context(), "key", []byte("value")))
	equal(f, "refused", errors.Is(f.restore(backup.Record{Value: &backup.Value{Key: "other"}}), backup.ErrNotEmpty), true)
	f.wantExported([]backup.Record{{Value: &backup.Value{Key: "key", Value: []byte("value")}}})
}

func aBackupRefusesNewerThreads(f *fixture) {
	f.settle(thread, bot.Change{})
	f.must(f.store.Upgrade(thread))
	_, err := backup.Write(f.Context(), io.Discard, f.store.Backup)
	equal(f, "error", fmt.Sprint(err), fmt.Sprintf(
		"back up the store: thread %s has format %d and this program knows only %d: upgrade countersign", thread, bot.Format+1, bot.Format))
}
