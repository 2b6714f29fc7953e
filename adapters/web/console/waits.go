package console

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/approval"
	"github.com/countersign/countersign/bot/audit"
)

// waits sums up the time from a request to the vote that let it run.
type waits struct {
	Count          int
	Median, Ninety time.Duration
	Chart          chart
	// Since is the earliest that a counted request was made.
	Since time.Time
}

var waitClasses = []struct {
	label string
	below time.Duration
}{
	{"<10s", 10 * time.Second},
	{"<1m", time.Minute},
	{"<5m", 5 * time.Minute},
	{"<30m", 30 * time.Minute},
	{"<2h", 2 * time.Hour},
	{"<1d", 24 * time.Hour},
	{"more", math.MaxInt64},
}

func readWaits(ctx context.Context, store bot.AuditLog, since time.Time) (waits, error) {
	var all []time.Duration
	// Newest first, a request's start comes before its last vote, and that before the request itself.
	lastVote := map[approval.ID]time.Time{}
	log := fromTheEnd(store)
	for row, err := range audit.Rows(ctx, log, audit.Filter{Since: since}) {
		if err != nil {
			return waits{}, err
		}
		switch vote, started := lastVote[row.Request]; {
		case row.Event == bot.EventStarted:
			lastVote[row.Request] = time.Time{}
		case started && vote.IsZero() && (row.Event == bot.EventApproved || row.Event == bot.EventConfirmed):
			lastVote[row.Request] = row.At
		case row.Event == bot.EventRequested && !vote.IsZero():
			all = append(all, max(vote.Sub(row.At), 0))
		}
	}
	if log.cutShort {
		since = time.UnixMilli(log.next.At)
	}
	return sumUp(all, since), nil
}

func sumUp(all []time.Duration, since time.Time) waits {
	sum := waits{Count: len(all), Since: since, Chart: chart{Title: "Time to approval", Category: "Wait", Measure: "Requests", LabelEvery: 1}}
	slices.Sort(all)
	if len(all) > 0 {
		sum.Median, sum.Ninety = all[(len(all)-1)/2], all[(len(all)*9-1)/10]
	}
	for _, class := range waitClasses {
		within, _ := slices.BinarySearch(all, class.below)
		sum.Chart.Points, all = append(sum.Chart.Points, point{class.label, int64(within), number(within)}), all[within:]
	}
	return sum
}
