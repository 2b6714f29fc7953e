package web

import (
	"context"
	"slices"
	"time"

	"github.com/countersign/countersign/bot"
)

// ownersTurn is how long another console gets to claim its own thread. A bot looks once a second.
const ownersTurn = 3 * time.Second

// ownThreads is a Store that leaves other consoles their conversations. A claim names only a platform,
// so it also brings theirs, whose messages this page would drop. Each is given back once. One that
// comes again unchanged has no page any more, and is kept so that its requests can expire.
//
// A bot makes one Claim at a time, so there is no lock.
type ownThreads struct {
	bot.Store
	chat *Chat
	// givenBack has the Version that each thread had then.
	givenBack map[bot.ThreadID]int64
	restUntil time.Time
}

func newOwnThreads(store bot.Store, chat *Chat) *ownThreads {
	return &ownThreads{Store: store, chat: chat, givenBack: map[bot.ThreadID]int64{}}
}

func (o *ownThreads) Claim(ctx context.Context, request bot.ClaimRequest) ([]bot.Thread, time.Time, error) {
	if request.Now.Before(o.restUntil) {
		return nil, o.restUntil, nil
	}
	claimed, next, err := o.Store.Claim(ctx, request)
	own := o.chat.View().Thread()
	var others []bot.Lease
	claimed = slices.DeleteFunc(claimed, func(thread bot.Thread) bool {
		id := thread.Lease.Thread
		if version, again := o.givenBack[id]; id == own || again && version == thread.Version {
			delete(o.givenBack, id)
			return false
		}
		o.givenBack[id], others = thread.Version, append(others, thread.Lease)
		return true
	})
	if len(others) > 0 {
		o.restUntil = request.Now.Add(ownersTurn)
		_, _ = o.Renew(ctx, others, request.Now) // if this fails, the leases run out by themselves
	}
	return claimed, next, err
}
