//go:build linux

package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/countersign/countersign/cmd/chaos/check"
	"github.com/countersign/countersign/internal/rig"
)

// conversation plays the people in one thread. They never repeat a message, nor a click unless they
// are shown that it failed. If they wait in vain they leave, and the checker finds the thread unsettled.
type conversation struct {
	workload *workload
	platform *platform
	dice     *rand.Rand
	thread   rig.Thread
	// discordID is the thread's id, if it is on Discord.
	discordID string
	// staff has the requester first.
	staff []string
	began time.Time
	done  chan struct{}
	// quietSince is when the present wait began.
	quietSince time.Time
	waits      []wait

	mu     sync.Mutex
	record check.Conversation
}

// wait is a time for which people waited for the bot, and saw no change in the thread.
type wait struct{ from, to time.Time }

func (c *conversation) play(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c.quietSince = c.began
	c.staff = shuffled(c.dice, c.platform.staff)
	signers := shuffled(c.dice, c.platform.approvers)
	small, middling, large := 1+c.dice.IntN(check.FreeAmount), check.FreeAmount+1+c.dice.IntN(800), check.SingleAmount+1+c.dice.IntN(8000)
	switch roll := c.dice.IntN(100); {
	case roll < 12:
		c.open(c.chatter())
	case roll < 22:
		c.followUp(ctx)
	case roll < 30:
		c.interrupt(ctx)
	case roll < 36:
		c.open(c.workload.newTask(lookUp, 0))
	case roll < 42:
		c.open(c.workload.newTask(peek, 0))
	case roll < 48:
		c.open(c.workload.newTask(refund, small))
	case roll < 66:
		c.decide(ctx, middling, []vote{{signers[0], approve}})
	case roll < 80:
		c.decide(ctx, large, []vote{{signers[0], approve}}, []vote{{signers[1], approve}})
	case roll < 87:
		c.decide(ctx, large, []vote{{signers[0], approve}, {signers[0], approve}, {signers[1], approve}, {signers[2], approve}})
	case roll < 92:
		c.decide(ctx, middling, shuffled(c.dice, []vote{{signers[0], approve}, {signers[1], deny}}))
	case roll < 96:
		c.decide(ctx, middling, []vote{{signers[0], deny}})
	default:
		// Four clicks that make one vote.
		c.decide(ctx, large, []vote{{signers[0], approve}, {signers[0], approve}, {c.staff[0], approve}, {c.staff[1], approve}}, []vote{{signers[1], deny}})
	}
	c.settle(ctx)
	if c.dice.IntN(5) == 0 {
		c.thread.Redeliver()
	}
}

func (c *conversation) chatter() task {
	return c.workload.newTask(pick(c.dice, []verb{say, say, ponder, stream}), 0)
}

func (c *conversation) open(t task) {
	c.record.Sent = append(c.record.Sent, t.id)
	channel := pick(c.dice, c.platform.channels)
	if discord, ok := c.platform.Chat.(*rig.Discord); ok {
		c.discordID = discord.Server.Mention(c.staff[0], channel, t.String()).ID
		c.thread = discord.Channel(c.discordID)
	} else {
		c.thread = c.platform.Mention(c.staff[0], channel, t.String())
	}
	if c.dice.IntN(10) == 0 {
		c.thread.Redeliver()
	}
}

// followUp has one person reply, without a mention, to each answer.
func (c *conversation) followUp(ctx context.Context) {
	c.open(c.chatter())
	for range 1 + c.dice.IntN(3) {
		if shown := c.settle(ctx); ctx.Err() != nil || check.Notices(shown) > 0 {
			return
		}
		t := c.chatter()
		c.record.Sent = append(c.record.Sent, t.id)
		c.thread.Reply(c.staff[0], t.String())
	}
}

// interrupt has others write while answers are under way. Slack gives each message to any replica, so
// two have an order only if the first has been accepted: each is sent when the model has the one before.
func (c *conversation) interrupt(ctx context.Context) {
	t := c.workload.newTask(stream, 0)
	heard := c.workload.model.expect(t.id)
	c.open(t)
	for _, person := range c.staff[1:3] {
		select {
		case <-heard:
			c.waited()
		case <-time.After(patience / 4):
			return
		case <-ctx.Done():
			return
		}
		t = c.chatter()
		heard = c.workload.model.expect(t.id)
		c.record.Sent = append(c.record.Sent, t.id)
		c.thread.Mention(person, t.String())
	}
}

func (c *conversation) settle(ctx context.Context) []rig.Message {
	return c.await(ctx, func(shown []rig.Message) bool { return check.Settled(c.record.Sent, shown) })
}

func (c *conversation) shown(ctx context.Context) []rig.Message {
	return c.await(ctx, func([]rig.Message) bool { return true })
}

func (c *conversation) await(ctx context.Context, done func([]rig.Message) bool) []rig.Message {
	shown, _ := c.thread.Wait(ctx, func(shown []rig.Message) bool { // the checker judges what is shown in the end
		if slices.ContainsFunc(shown, func(m rig.Message) bool { return m.Changed.After(c.quietSince) }) {
			c.waited()
		}
		return done(shown)
	})
	return shown
}

// waited notes a sign of life from the bot.
func (c *conversation) waited() {
	now := time.Now()
	c.waits, c.quietSince = append(c.waits, wait{c.quietSince, now}), now
}

// longestWaitAfter leaves out whatever came before the moment.
func (c *conversation) longestWaitAfter(moment time.Time) (longest time.Duration) {
	<-c.done
	for _, w := range c.waits {
		longest = max(longest, min(w.to.Sub(w.from), w.to.Sub(moment)))
	}
	return longest
}
