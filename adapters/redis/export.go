package redis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
)

// Export implements backup.Store. Each key is read at a moment of its own.
func (s *Store) Export(ctx context.Context, emit func(backup.Record) error) error {
	if err := s.checkWhole(ctx); err != nil {
		return err
	}
	return s.undisturbed(ctx, func(servers owners) error {
		if err := s.exportKeys(ctx, servers, emit); err != nil {
			return err
		}
		for value, err := range s.Values(ctx, "") {
			if err == nil {
				err = emit(backup.Record{Value: new(backup.Value(value))})
			}
			if err != nil {
				return err
			}
		}
		for p := range partition(partitions) {
			if err := s.exportChain(ctx, p, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

// keyExport is the call that reads a key, and what makes records of its reply.
type keyExport struct {
	read    *call
	records func(name string, content reply) ([]backup.Record, error)
	name    string
}

// exportOf passes over indexes, and over keys that are read with their thread or in pages.
func exportOf(key string) (export keyExport, ok bool) {
	switch parsed, _ := parseKey(key); parsed.kind {
	case "thread":
		return keyExport{exportThreadScript.on(parsed.partition, parsed.name), threadRecords, parsed.name}, true
	case "seen":
		return keyExport{command(parsed.partition, "get", key), seenRecords, parsed.name}, true
	case "uses":
		return keyExport{command(parsed.partition, "zrange", key, 0, -1, "withscores"), useRecords, parsed.name}, true
	case "counters":
		return keyExport{command(parsed.partition, "hgetall", key), counterRecords, parsed.name}, true
	case "settled":
		return keyExport{command(parsed.partition, "get", key), settledRecords, parsed.name}, true
	}
	return keyExport{}, false
}

func (s *Store) exportKeys(ctx context.Context, servers owners, emit func(backup.Record) error) error {
	done := map[string]bool{}
	for page, err := range s.keys(ctx, servers) {
		if err != nil {
			return err
		}
		var exports []keyExport
		for i := range page.len() {
			key := page.at(i).text()
			if export, ok := exportOf(key); ok && !done[key] {
				exports, done[key] = append(exports, export), true
			}
		}
		for batch := range slices.Chunk(exports, pageSize) {
			if err := s.exportBatch(ctx, batch, emit); err != nil {
				return err
			}
			clear(batch) // lets go of the replies
		}
	}
	return nil
}

func (s *Store) exportBatch(ctx context.Context, batch []keyExport, emit func(backup.Record) error) error {
	reads := make([]*call, len(batch))
	for i, export := range batch {
		reads[i] = export.read
	}
	if err := s.doAll(ctx, reads...); err != nil {
		return err
	}
	for _, export := range batch {
		content := export.read.reply
		if content.len() == 0 && content.text() == "" { // gone since the scan
			continue
		}
		records, err := export.records(export.name, content)
		for i := 0; i < len(records) && err == nil; i++ {
			err = emit(records[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func threadRecords(id string, r reply) ([]backup.Record, error) {
	thread := &backup.Thread{
		ID: bot.ThreadID(id), Format: int(r.at(0).number()), Version: r.at(1).number(), Committed: r.at(2).number(),
		State: r.at(3).state(), Leased: r.at(4).number() == 1, Failures: int(r.at(5).number()),
		Consumed: r.at(8).at(0).number(), Inbox: r.at(8).entries()[1:],
		TranscriptStart: int(r.at(9).number()), Transcript: r.at(10).entries(),
	}
	if due := r.at(6); due.value != nil {
		thread.Due = new(due.number())
	}
	for i := range r.at(7).len() {
		thread.Tags = append(thread.Tags, r.at(7).at(i).text())
	}
	slices.Sort(thread.Tags)
	return []backup.Record{{Thread: thread}}, nil
}

// seenRecords reads "LENGTH:ID:KEY", which holds "TIME TOKEN".
func seenRecords(name string, content reply) ([]backup.Record, error) {
	digits, rest, _ := strings.Cut(name, ":")
	length, err := strconv.Atoi(digits)
	if err != nil || length < 0 || length >= len(rest) {
		return nil, fmt.Errorf("the key seen:%s is malformed", name)
	}
	at, _, _ := strings.Cut(content.text(), " ")
	expires := reply{at}.number() + bot.DedupeWindow.Milliseconds()
	return []backup.Record{{Seen: &backup.Seen{Thread: bot.ThreadID(rest[:length]), Key: rest[length+1:], Expires: expires}}}, nil
}

func useRecords(key string, uses reply) (records []backup.Record, _ error) {
	for i := 0; i < uses.len(); i += 2 {
		records = append(records, backup.Record{Use: &backup.Use{Key: key, Expires: uses.at(i + 1).number()}})
	}
	return records, nil
}

func counterRecords(period string, counters reply) (records []backup.Record, _ error) {
	for i := 0; i < counters.len(); i += 2 {
		total, err := strconv.ParseInt(counters.at(i+1).text(), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("read the totals of %s: %w", period, err)
		}
		records = append(records, backup.Record{Counter: &backup.Counter{Period: period, Name: counters.at(i).text(), Total: total}})
	}
	return records, nil
}

func settledRecords(id string, expires reply) ([]backup.Record, error) {
	return []backup.Record{{Settled: &backup.Settled{ID: id, Expires: expires.number()}}}, nil
}

// exportChain leaves out the rows written after it has read the head.
func (s *Store) exportChain(ctx context.Context, p partition, emit func(backup.Record) error) error {
	end, err := s.do(ctx, auditEndScript.on(p))
	if err != nil {
		return err
	}
	chain, head, newest := int(p), end.at(0), auditRow(end.at(1))
	for row, err := range s.AuditRows(ctx, chain, time.Time{}) {
		if err != nil {
			return err
		}
		if cmp.Or(row.At.Compare(newest.At), cmp.Compare(row.Seq, newest.Seq)) > 0 {
			break
		}
		place := backup.AuditHead{Chain: chain, Seq: row.Seq, At: row.At.UnixMilli(), Link: row.Link}
		if err := emit(backup.Record{AuditRow: &backup.AuditRow{AuditHead: place, Data: row.Data}}); err != nil {
			return err
		}
	}
	return emit(backup.Record{AuditHead: &backup.AuditHead{Chain: chain, Seq: head.at(0).number(), At: head.at(1).number(), Link: head.at(2).text()}})
}
