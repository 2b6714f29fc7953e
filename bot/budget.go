package bot

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
)

// Price is for a million tokens, so a token costs this many millionths.
type Price struct{ Input, CachedInput, CacheWrite, Output float64 }

// Of is what a request costs. A price that is not given for the cache is the input price.
func (p Price) Of(usage agent.Usage) agent.Money {
	fresh := usage.Input - usage.CachedInput - usage.CacheWrite
	return agent.Money(math.Round(float64(fresh)*p.Input + float64(usage.CachedInput)*cmp.Or(p.CachedInput, p.Input) +
		float64(usage.CacheWrite)*cmp.Or(p.CacheWrite, p.Input) + float64(usage.Output)*p.Output))
}

// Period is how often a Budget starts again, by the calendar in UTC.
type Period string

// The periods.
const (
	Day   Period = "day"
	Month Period = "month"
)

// Name names the period that holds a moment: "2027-01-31" or "2027-01".
func (p Period) Name(at time.Time) string {
	if p == Month {
		return at.UTC().Format("2006-01")
	}
	return at.UTC().Format(time.DateOnly)
}

func (p Period) end(at time.Time) time.Time {
	year, month, day := at.UTC().Date()
	if p == Month {
		return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC)
}

// Budget bounds each person, each channel or the total. A zero field of Limit is no limit.
type Budget struct {
	Scope Scope
	Per   Period
	Limit agent.Tally
}

// Spending is what model requests cost, and how much they may.
type Spending struct {
	// Prices are by Reply.Model.
	Prices  map[string]Price
	Budgets []Budget
	// MaxOutputTokens is the longest reply that the models are set to give, if they are.
	MaxOutputTokens int
}

// worstCase is the most that a request can plausibly use. No token is shorter than a byte.
func (s Spending) worstCase(request agent.Request) (worst agent.Tally) {
	const assumedOutput, tokensPerMessage = 16_000, 30
	usage := agent.Usage{Input: request.Size() + tokensPerMessage*(len(request.Messages)+len(request.Tools)), Output: cmp.Or(s.MaxOutputTokens, assumedOutput)}
	worst.Tokens = int64(usage.Input + usage.Output)
	for _, price := range s.Prices {
		worst.Cost = max(worst.Cost, Price{Input: max(price.Input, price.CacheWrite), Output: price.Output}.Of(usage))
	}
	return worst
}

// modelCall is one request, and all that is needed to make it away from the session.
type modelCall struct {
	model    agent.Model
	request  agent.Request
	spending Spending
	payer    payer
	// zone is for telling the person when a budget starts again.
	zone   *time.Location
	onText func(string)
}

// callModel makes a request within the budgets, and counts it whether or not it succeeds.
func (b *Bot) callModel(ctx context.Context, call modelCall) (reply agent.Reply, spent agent.Spent, err error) {
	reservation, reservedAt, err := b.reserve(ctx, call)
	if err != nil {
		return reply, spent, err
	}
	began, streamed := time.Now(), 0
	ctx, observed := b.options.Observer.ModelCall(ctx)
	reply, err = call.model.Stream(ctx, call.request, func(soFar string) {
		streamed = len(soFar)
		call.onText(soFar)
	})
	spent = agent.Spent{Model: reply.Model, Usage: reply.Usage, Time: time.Since(began).Round(time.Millisecond)}
	price := call.spending.Prices[reply.Model]
	if err != nil && (streamed > 0 || ctx.Err() != nil) {
		// A request that was stopped is billed too, and reports nothing.
		const bytesPerToken = 4
		spent.Usage = agent.Usage{Input: call.request.Size() / bytesPerToken, Output: streamed / bytesPerToken}
		for _, known := range call.spending.Prices {
			price = Price{Input: max(price.Input, known.Input), Output: max(price.Output, known.Output)}
		}
	}
	spent.Cost = price.Of(spent.Usage)
	observed(spent, err)

	c := charge{call.payer, cmp.Or(spent.Model, "unfinished"), reservedAt.UTC().Truncate(24 * time.Hour)}
	usage := Usage{Requests: 1, Tokens: int64(spent.Input + spent.Output), CachedInput: int64(spent.CachedInput), Output: int64(spent.Output), Cost: spent.Cost}
	if reservation == "" {
		b.unrecorded.add(c, usage)
	} else {
		b.settle(b.life, reservation, map[charge]Usage{c: usage})
	}
	return reply, spent, err
}

// reserve sets the request's worst case aside, so that parallel turns cannot all spend the last of a
// budget. While only others' reservations are in the way, it waits. It returns "" if there are no budgets.
func (b *Bot) reserve(ctx context.Context, call modelCall) (id string, at time.Time, err error) {
	if len(call.spending.Budgets) == 0 {
		return "", time.Now(), nil
	}
	worst, id := call.spending.worstCase(call.request), rand.Text()
	until, _ := ctx.Deadline()
	for {
		now := time.Now()
		holds, budgets := call.holds(worst, now)
		grant, err := b.store.Reserve(ctx, Reservation{ID: id, Holds: holds, Now: now, Until: until})
		switch {
		case err != nil:
			return "", now, &agent.Notice{Text: "I could not check the budget, so I stopped. Please try again.", Err: err}
		case grant.OK:
			return id, now, nil
		case grant.Spent >= 0:
			budget := budgets[grant.Spent]
			whose := map[Scope]string{ScopePerson: "Your", ScopeChannel: "This channel's", ScopeTotal: "The bot's"}[budget.Scope]
			return "", now, &agent.Notice{Text: fmt.Sprintf("%s budget for the %s is used up. It resets on %s.",
				whose, budget.Per, budget.Per.end(now).In(call.zone).Format("Mon 2 Jan at 15:04 MST"))}
		case !pause(ctx, 50*time.Millisecond+mathrand.N(200*time.Millisecond)): //nolint:gosec // jitter
			return "", now, ctx.Err()
		}
	}
}

// holds gives a hold for each limit, and the budget that each came from.
func (call modelCall) holds(worst agent.Tally, now time.Time) (holds []Hold, from []Budget) {
	for _, budget := range call.spending.Budgets {
		hold := func(count string, amount, limit int64) {
			if limit > 0 {
				counter := counterOf(budget.Per.Name(now), count, budget.Scope, call.payer.nameIn(budget.Scope))
				holds, from = append(holds, Hold{Amount{counter, amount}, limit}), append(from, budget)
			}
		}
		hold(countTokens, worst.Tokens, budget.Limit.Tokens)
		hold(countCost, int64(worst.Cost), int64(budget.Limit.Cost))
	}
	return holds, from
}

func (s *session) payer(person agent.PersonID) payer {
	return payer{slices.Min(s.pass.settings.Policy.Accounts(person)), s.state.Origin.ChannelID()}
}

// usageReport shows a person their own use, the thread's, and how the budgets that bind them stand.
func (s *session) usageReport(person agent.Person) ([]string, error) {
	s.bot.recordUsage(s.life)
	spending, who := s.pass.settings.Spending, s.payer(person.ID)
	amount := func(tally agent.Tally) string {
		if len(spending.Prices) == 0 {
			return fmt.Sprintf("%d tokens", tally.Tokens)
		}
		return fmt.Sprintf("%d tokens, costing %s", tally.Tokens, tally.Cost)
	}
	lines := []string{"- This thread: " + amount(s.talk.Total) + "."}
	for _, per := range []Period{Day, Month} {
		totals, err := s.bot.store.Totals(s.life, per.Name(s.pass.now))
		if err != nil {
			return nil, err
		}
		used := func(scope Scope) agent.Tally {
			read := func(count string) int64 { return totals[counterOf("", count, scope, who.nameIn(scope)).Name] }
			return agent.Tally{Tokens: read(countTokens), Cost: agent.Money(read(countCost))}
		}
		lines = append(lines, fmt.Sprintf("- You, this %s: %s.", per, amount(used(ScopePerson))))
		for _, budget := range spending.Budgets {
			if budget.Per == per {
				lines = append(lines, fmt.Sprintf("- The %s budget for the %s is %d%% used. It resets on %s.", budget.Scope, per,
					percentUsed(used(budget.Scope), budget.Limit), per.end(s.pass.now).In(person.Location()).Format("Mon 2 Jan at 15:04 MST")))
			}
		}
	}
	return lines, nil
}

func percentUsed(used, limit agent.Tally) (percent int64) {
	if limit.Tokens > 0 {
		percent = 100 * used.Tokens / limit.Tokens
	}
	if limit.Cost > 0 {
		percent = max(percent, int64(100*used.Cost/limit.Cost))
	}
	return percent
}
