package bot

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/agent"
)

// Scope is what usage is summed by.
type Scope string

// The scopes. ScopeTotal has one row, with no name.
const (
	ScopeTotal   Scope = "total"
	ScopePerson  Scope = "person"
	ScopeChannel Scope = "channel"
	ScopeModel   Scope = "model"
)

// Usage is what one person, channel or model used in a period.
type Usage struct {
	Scope       Scope  `json:"scope"`
	Name        string `json:"name,omitempty"`
	Requests    int64  `json:"requests"`
	Tokens      int64  `json:"tokens"`
	CachedInput int64  `json:"cached_input"`
	Output      int64  `json:"output"`
	// Cost is in millionths.
	Cost agent.Money `json:"cost_millionths"`
}

// The first word of a ledger counter's name.
const (
	countRequests = "requests"
	countTokens   = "tokens"
	countCached   = "cached"
	countOutput   = "output"
	countCost     = "cost"
)

func counterOf(period, count string, scope Scope, name string) Counter {
	return Counter{period, count + " " + string(scope) + " " + name}
}

// ReadUsage sums periods, each a Period's Name, and sorts the rows by scope and then by size.
func ReadUsage(ctx context.Context, ledger Ledger, periods ...string) ([]Usage, error) {
	rows := map[string]*Usage{}
	for _, period := range periods {
		totals, err := ledger.Totals(ctx, period)
		if err != nil {
			return nil, fmt.Errorf("read usage: %w", err)
		}
		for counter, value := range totals {
			count, of, _ := strings.Cut(counter, " ")
			if rows[of] == nil {
				scope, name, _ := strings.Cut(of, " ")
				rows[of] = &Usage{Scope: Scope(scope), Name: name}
			}
			rows[of].add(count, value)
		}
	}
	var usage []Usage
	for row := range maps.Values(rows) {
		usage = append(usage, *row)
	}
	slices.SortFunc(usage, func(a, b Usage) int {
		return cmp.Or(cmp.Compare(b.Scope, a.Scope), cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.Tokens, a.Tokens), cmp.Compare(a.Name, b.Name))
	})
	return usage, nil
}

func (u *Usage) add(count string, value int64) {
	switch count {
	case countRequests:
		u.Requests += value
	case countTokens:
		u.Tokens += value
	case countCached:
		u.CachedInput += value
	case countOutput:
		u.Output += value
	case countCost:
		u.Cost += agent.Money(value)
	}
}

// payer is whom a model request is counted against.
type payer struct {
	person  agent.PersonID
	channel string
}

func (p payer) nameIn(scope Scope) string {
	switch scope {
	case ScopePerson:
		return string(p.person)
	case ScopeChannel:
		return p.channel
	default:
		return ""
	}
}

// charge is one model request, or the sum of like ones.
type charge struct {
	payer
	model string
	day   time.Time
}

// unrecorded sums usage that no budget is waiting for, so that it costs one write a second.
type unrecorded struct {
	mu   sync.Mutex
	sums map[charge]Usage
}

func (u *unrecorded) add(c charge, more Usage) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.sums == nil {
		u.sums = map[charge]Usage{}
	}
	sum := u.sums[c]
	u.sums[c] = Usage{
		Requests: sum.Requests + more.Requests, Tokens: sum.Tokens + more.Tokens, CachedInput: sum.CachedInput + more.CachedInput,
		Output: sum.Output + more.Output, Cost: sum.Cost + more.Cost,
	}
}

func amountsOf(sums map[charge]Usage) (amounts []Amount) {
	totals := map[Counter]int64{}
	for c, sum := range sums {
		for _, period := range []string{Day.Name(c.day), Month.Name(c.day)} {
			for scope, name := range map[Scope]string{ScopeTotal: "", ScopePerson: string(c.person), ScopeChannel: c.channel, ScopeModel: c.model} {
				totals[counterOf(period, countRequests, scope, name)] += sum.Requests
				totals[counterOf(period, countTokens, scope, name)] += sum.Tokens
				totals[counterOf(period, countCached, scope, name)] += sum.CachedInput
				totals[counterOf(period, countOutput, scope, name)] += sum.Output
				totals[counterOf(period, countCost, scope, name)] += int64(sum.Cost)
			}
		}
	}
	for counter, amount := range totals {
		if amount != 0 {
			amounts = append(amounts, Amount{counter, amount})
		}
	}
	return amounts
}

// settle tries a few times, under one id so that nothing is counted twice.
func (b *Bot) settle(ctx context.Context, id string, sums map[charge]Usage) {
	amounts := amountsOf(sums)
	for failures := 0; ; failures++ {
		err := b.store.Settle(ctx, id, amounts, time.Now())
		if err == nil {
			return
		} else if failures == 5 || !pause(ctx, backoff(failures)) {
			b.log.Error("cannot record usage", "error", err)
			return
		}
	}
}

func (b *Bot) recordUsage(ctx context.Context) {
	b.unrecorded.mu.Lock()
	sums := b.unrecorded.sums
	b.unrecorded.sums = nil
	b.unrecorded.mu.Unlock()
	if len(sums) > 0 {
		b.settle(ctx, rand.Text(), sums)
	}
}

func (b *Bot) keepRecordingUsage() {
	for pause(b.life, time.Second) {
		b.recordUsage(b.life)
	}
}
