package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/bot"
)

const (
	chartedDays = 14
	topRows     = 8
)

type usageView struct {
	Month        string
	Total        bot.Usage
	Tokens, Cost chart
	Rankings     []ranking
	Waits        waits
}

type ranking struct {
	Title string
	Rows  []bot.Usage
}

func (c *Console) usagePage(w http.ResponseWriter, r *http.Request) error {
	now := time.Now().UTC()
	view := usageView{Month: now.Format("January")}
	reads, ctx := errgroup.WithContext(r.Context())
	reads.Go(func() error { return view.readDays(ctx, c.options.Store, now) })
	reads.Go(func() error { return view.readMonth(ctx, c.options.Store, now) })
	reads.Go(func() (err error) {
		view.Waits, err = readWaits(ctx, c.options.Store, now.AddDate(0, 0, -chartedDays))
		return err
	})
	if err := reads.Wait(); err != nil {
		return err
	}
	return c.page(w, "usage", "Usage", view)
}

func (v *usageView) readDays(ctx context.Context, ledger bot.Ledger, now time.Time) error {
	v.Tokens = chart{Title: "Tokens per day", Category: "Day", Measure: "Tokens", LabelEvery: 3}
	v.Cost = chart{Title: "Cost per day", Category: "Day", Measure: "Cost", LabelEvery: 3}
	for ago := chartedDays - 1; ago >= 0; ago-- {
		day := now.AddDate(0, 0, -ago)
		usage, err := bot.ReadUsage(ctx, ledger, bot.Day.Name(day))
		if err != nil {
			return err
		}
		total, label := totalOf(usage), day.Format("2 Jan")
		v.Tokens.Points = append(v.Tokens.Points, point{label, total.Tokens, number(total.Tokens)})
		v.Cost.Points = append(v.Cost.Points, point{label, int64(total.Cost), total.Cost.String()})
	}
	return nil
}

func (v *usageView) readMonth(ctx context.Context, ledger bot.Ledger, now time.Time) error {
	usage, err := bot.ReadUsage(ctx, ledger, bot.Month.Name(now))
	v.Total = totalOf(usage)
	for _, scope := range []bot.Scope{bot.ScopePerson, bot.ScopeChannel, bot.ScopeModel} {
		if rows := inScope(usage, scope); len(rows) > 0 {
			v.Rankings = append(v.Rankings, ranking{string(scope), rows[:min(len(rows), topRows)]})
		}
	}
	return err
}

func inScope(usage []bot.Usage, scope bot.Scope) []bot.Usage {
	return slices.DeleteFunc(slices.Clone(usage), func(row bot.Usage) bool { return row.Scope != scope })
}

func totalOf(usage []bot.Usage) bot.Usage {
	return append(inScope(usage, bot.ScopeTotal), bot.Usage{})[0]
}
