//go:build linux

package main

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/cmd/chaos/check"
	"github.com/countersign/countersign/internal/rig"
)

const (
	approve = "Approve"
	deny    = "Deny"
	// tryAgain ends what the bot privately tells a person whose click it could not store or check.
	tryAgain = "Please try again"
)

type vote struct{ person, label string }

// decide asks for a refund and casts the waves of votes. Those of one wave race each other.
func (c *conversation) decide(ctx context.Context, amount int, waves ...[]vote) {
	c.open(c.workload.newTask(refund, amount))
	isOpen := func(m rig.Message) bool { return m.Offers(approve) }
	shown := c.await(ctx, func(shown []rig.Message) bool {
		return slices.ContainsFunc(shown, isOpen) || check.Settled(c.record.Sent, shown)
	})
	at := slices.IndexFunc(shown, isOpen)
	if at < 0 {
		return
	}
	card := shown[at]
	for _, wave := range waves {
		pause(ctx, between(c.dice, 0, 500))
		c.cast(ctx, card, wave)
	}
	for wait := time.Second; ctx.Err() == nil && !c.settlesWithin(ctx, wait); wait *= 2 {
		c.cast(ctx, card, slices.DeleteFunc(slices.Concat(waves...), func(v vote) bool { return !c.toldToTryAgain(ctx, v.person) }))
	}
	if c.dice.IntN(4) == 0 {
		c.cast(ctx, card, []vote{{c.platform.approvers[0], approve}, {c.platform.approvers[1], approve}}) // on a stale copy
	}
}

func (c *conversation) settlesWithin(ctx context.Context, wait time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return check.Settled(c.record.Sent, c.settle(ctx))
}

// cast repeats each click for as long as the platform shows that it failed.
func (c *conversation) cast(ctx context.Context, card rig.Message, votes []vote) {
	if len(votes) == 0 {
		return
	}
	defer c.waited()
	c.quietSince = time.Now()
	var clicking sync.WaitGroup
	for _, v := range votes {
		clicking.Go(func() {
			for wait, again := 250*time.Millisecond, true; again; wait = min(2*wait, 5*time.Second) {
				c.mu.Lock()
				c.record.Clicks = append(c.record.Clicks, check.Click{Person: v.person, Label: v.label, Card: card.Text, At: time.Now()})
				c.mu.Unlock()
				again = c.thread.Click(ctx, v.person, card, v.label) != nil && pause(ctx, wait)
			}
		})
	}
	clicking.Wait()
}

// toldToTryAgain looks only in this thread, so that one click's failure does not excuse another's loss.
func (c *conversation) toldToTryAgain(ctx context.Context, person string) bool {
	if discord, ok := c.platform.Chat.(*rig.Discord); ok {
		return slices.ContainsFunc(discord.Ephemerals(person), func(m discordtest.Message) bool {
			return m.Channel == c.discordID && strings.Contains(m.Text, tryAgain)
		})
	}
	ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
	defer cancel()
	_, err := c.thread.WaitWhisper(ctx, person, tryAgain)
	return err == nil
}
