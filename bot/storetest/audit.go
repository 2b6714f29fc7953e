package storetest

import (
	"slices"
	"strconv"
	"time"

	"github.com/countersign/countersign/bot"
)

var auditTests = []func(*fixture){aThreadKeepsToOneChain, auditTimeNeverFalls, auditRowsSeekByTime, anUnknownChainIsAnError}

func auditRows(when time.Time, texts ...string) (rows []bot.AuditRow) {
	for _, text := range texts {
		rows = append(rows, bot.AuditRow{At: when, Data: []byte(text)})
	}
	return rows
}

func (f *fixture) chain(chain int, since time.Time) (rows []bot.StoredAuditRow) {
	f.Helper()
	for row, err := range f.store.Peer.AuditRows(f.Context(), chain, since) {
		f.must(err)
		rows = append(rows, row)
	}
	return rows
}

// chains reads the whole log, and checks every link and head.
func (f *fixture) chains() (chains [][]bot.StoredAuditRow) {
	f.Helper()
	heads, err := f.store.Peer.AuditHeads(f.Context())
	f.must(err)
	for i, head := range heads {
		rows := f.chain(i, time.Time{})
		var want bot.AuditHead
		for _, row := range rows {
			want = bot.AuditHead{Seq: want.Seq + 1, Link: bot.ChainLink(want.Link, bot.RowDigest(row.Data))}
			equal(f, "row", bot.AuditHead{Seq: row.Seq, Link: row.Link}, want)
		}
		equal(f, "head", head, want)
		chains = append(chains, rows)
	}
	return chains
}

func aThreadKeepsToOneChain(f *fixture) {
	const count = 20
	chainsAtFirst := len(f.chains())
	for range 2 {
		for i := range count {
			f.settle(numbered(i), bot.Change{Audit: auditRows(start, strconv.Itoa(i), strconv.Itoa(i))})
		}
		equal(f, "swept", f.sweep(at(time.Hour)), count)
	}
	chains := f.chains()
	equal(f, "chains", len(chains), chainsAtFirst)
	equal(f, "rows", len(slices.Concat(chains...)), 4*count)
	for _, chain := range chains {
		rowsOf := map[string]int{}
		for _, row := range chain {
			rowsOf[string(row.Data)]++
		}
		for id, rows := range rowsOf {
			equal(f, "rows of thread "+id+" in its chain", rows, 4)
		}
	}
}

func auditTimeNeverFalls(f *fixture) {
	f.settle(thread, bot.Change{Audit: []bot.AuditRow{{At: start}, {At: at(time.Second)}, {At: start}}})
	f.settle(thread, bot.Change{Audit: []bot.AuditRow{{}, {At: at(time.Minute + time.Microsecond)}}})
	var times []time.Time
	for _, row := range slices.Concat(f.chains()...) {
		times = append(times, row.At)
	}
	equal(f, "times", times, []time.Time{start, at(time.Second), at(time.Second), at(time.Second), at(time.Minute)})
}

func auditRowsSeekByTime(f *fixture) {
	var rows []bot.AuditRow
	for i := range manyPages {
		rows = append(rows, auditRows(at(time.Duration(i/3)*time.Second), strconv.Itoa(i))...)
	}
	f.settle(thread, bot.Change{Audit: rows})
	chains := f.chains()
	chain := slices.IndexFunc(chains, func(rows []bot.StoredAuditRow) bool { return len(rows) == manyPages })
	equal(f, "one chain has every row", chain >= 0, true)
	for since, skipped := range map[time.Time]int{
		time.Unix(-1, 0): 0, start: 0, at(time.Millisecond): 3, at(10 * time.Second): 30, at(time.Hour): manyPages,
	} {
		equal(f, "rows since "+since.String(), f.chain(chain, since), chains[chain][skipped:])
	}
	for range f.store.AuditRows(f.Context(), chain, start) {
		break // an iterator that goes on after this panics
	}
}

func anUnknownChainIsAnError(f *fixture) {
	for _, chain := range []int{-1, len(f.chains())} {
		var failed []bool
		for _, err := range f.store.AuditRows(f.Context(), chain, time.Time{}) {
			failed = append(failed, err != nil)
		}
		equal(f, "errors", failed, []bool{true})
	}
}
