package storetest

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/bot"
)

var ledgerTests = []func(*fixture){
	theLastHoldToFitMayPassTheLimit, holdsAreSetAsideAllOrNone, aRefusalNamesTheFirstSpentHold, aRepeatedReservationChangesNothing,
	reservationsLapse, settlingAddsOnce, countersAreKeptApartAndForEver, racingReservationsStopAtTheLimit,
}

var (
	granted = bot.Grant{OK: true, Spent: -1}
	crowded = bot.Grant{Spent: -1}
)

func amount(name string, quantity int64) bot.Amount {
	return bot.Amount{Counter: bot.Counter{Period: "day", Name: name}, Amount: quantity}
}

func holdOf(name string, quantity, limit int64) bot.Hold {
	return bot.Hold{Amount: amount(name, quantity), Limit: limit}
}

func (f *fixture) reserve(id string, now time.Time, holds ...bot.Hold) bot.Grant {
	f.Helper()
	grant, err := f.store.Reserve(f.Context(), bot.Reservation{ID: id, Holds: holds, Now: now, Until: now.Add(time.Minute)})
	f.must(err)
	return grant
}

func (f *fixture) spend(id string, now time.Time, amounts ...bot.Amount) {
	f.Helper()
	f.must(f.store.Peer.Settle(f.Context(), id, amounts, now))
}

func (f *fixture) totals(period string) map[string]int64 {
	f.Helper()
	totals, err := f.store.Totals(f.Context(), period)
	f.must(err)
	return totals
}

func theLastHoldToFitMayPassTheLimit(f *fixture) {
	f.spend("earlier", start, amount("ann", 40))
	equal(f, "at 40", f.reserve("a", start, holdOf("ann", 59, 100)), granted)
	equal(f, "at 99", f.reserve("b", start, holdOf("ann", 1, 100)), granted)
	equal(f, "at 100", f.reserve("c", start, holdOf("ann", 0, 100)), crowded)
	equal(f, "reservations in the totals", f.totals("day"), map[string]int64{"ann": 40})
	f.spend("a", start, amount("ann", 58))
	equal(f, "the refused id, at 99", f.reserve("c", start, holdOf("ann", 5000, 100)), granted)
	equal(f, "no holds", f.reserve("d", start), granted)
	f.spend("d", start)
}

func holdsAreSetAsideAllOrNone(f *fixture) {
	month := bot.Hold{Amount: bot.Amount{Counter: bot.Counter{Period: "month", Name: "ann"}, Amount: 10}, Limit: 10}
	equal(f, "both", f.reserve("a", start, holdOf("ann", 10, 10), month), granted)
	equal(f, "the first is held", f.reserve("b", start, holdOf("ann", 1, 10)), crowded)
	equal(f, "the second is held", f.reserve("c", start, holdOf("bob", 10, 10), month), crowded)
	equal(f, "the refusal held nothing", f.reserve("d", start, holdOf("bob", 0, 1)), granted)
	f.spend("a", start)
	equal(f, "both are free", f.reserve("e", start, holdOf("ann", 1, 1), month), granted)
}

func aRefusalNamesTheFirstSpentHold(f *fixture) {
	f.reserve("a", start, holdOf("crowded", 10, 10))
	f.spend("b", start, amount("reached", 10), amount("passed", 11))
	equal(f, "grant", f.reserve("c", start, holdOf("free", 1, 10), holdOf("crowded", 1, 10), holdOf("reached", 1, 10), holdOf("passed", 1, 10)),
		bot.Grant{Spent: 2})
	equal(f, "a limit of 0", f.reserve("d", start, holdOf("free", 1, 0)), bot.Grant{Spent: 0})
}

func aRepeatedReservationChangesNothing(f *fixture) {
	equal(f, "first", f.reserve("a", start, holdOf("ann", 10, 10)), granted)
	equal(f, "again", f.reserve("a", at(time.Second), holdOf("ann", 10, 10)), granted)
	equal(f, "held once", f.reserve("b", at(time.Second), holdOf("ann", 0, 11)), granted)
	equal(f, "not extended", f.reserve("c", at(time.Minute), holdOf("ann", 10, 1)), granted)
	f.spend("c", at(time.Minute))
	equal(f, "again once settled", f.reserve("c", at(time.Minute), holdOf("ann", 10, 1)), granted)
	equal(f, "not held anew", f.reserve("d", at(time.Minute), holdOf("ann", 0, 1)), granted)
}

func reservationsLapse(f *fixture) {
	f.reserve("a", start, holdOf("ann", 10, 10))
	equal(f, "before", f.reserve("b", at(time.Minute-time.Millisecond), holdOf("ann", 10, 10)), crowded)
	equal(f, "at Until", f.reserve("b", at(time.Minute), holdOf("ann", 10, 10)), granted)
	f.spend("a", at(time.Minute), amount("ann", 3))
	equal(f, "settled late", f.totals("day"), map[string]int64{"ann": 3})
	equal(f, "not dropped twice", f.reserve("c", at(time.Minute), holdOf("ann", 1, 13)), crowded)
}

func settlingAddsOnce(f *fixture) {
	f.spend("a", start, amount("ann", 3), amount("bob", 4), amount("ann", 2))
	late := at(time.Hour - time.Millisecond)
	f.sweep(late)
	f.spend("a", late, amount("ann", 3))
	f.spend("b", late, amount("bob", 1))
	equal(f, "totals", f.totals("day"), map[string]int64{"ann": 5, "bob": 5})
}

func countersAreKeptApartAndForEver(f *fixture) {
	want := map[string]int64{"exact": math.MaxInt64}
	amounts := []bot.Amount{amount("exact", math.MaxInt64), {Counter: bot.Counter{Period: "day:x", Name: "y"}, Amount: 1}}
	for i := range manyPages {
		want[fmt.Sprint(i)] = int64(i)
		amounts = append(amounts, amount(fmt.Sprint(i), int64(i)))
	}
	f.spend("a", start, amounts...)
	f.reserve("b", start, bot.Hold{Amount: amounts[1], Limit: 5})
	equal(f, "a like name", f.reserve("c", start, holdOf("x:y", 1, 1)), granted)
	f.sweep(at(10_000 * time.Hour))
	equal(f, "totals", f.totals("day"), want)
	equal(f, "another period", f.totals("day:x"), map[string]int64{"y": 1})
	equal(f, "an unused period", len(f.totals("never")), 0)
}

func racingReservationsStopAtTheLimit(f *fixture) {
	var grants atomic.Int64
	f.together(50, func(i int) error {
		id := fmt.Sprint(i)
		grant, err := f.replica(i).Reserve(f.Context(), bot.Reservation{
			ID: id, Holds: []bot.Hold{holdOf(id, 10, 10), holdOf("all", 10, 95)}, Now: start, Until: at(time.Minute),
		})
		if err != nil || !grant.OK {
			return err
		}
		grants.Add(1)
		return f.replica(i).Settle(f.Context(), id, []bot.Amount{amount("all", 10)}, start)
	})
	equal(f, "grants", grants.Load(), 10)
	equal(f, "totals", f.totals("day"), map[string]int64{"all": 100})
}
