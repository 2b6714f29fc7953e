package discord

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

const (
	cursorInterval = 10 * time.Second
	// disorder is how much later than a newer message an older one may arrive.
	disorder = 2 * time.Second
	// knownDirects is how many direct conversations are remembered: Discord does not list them.
	knownDirects = 50
)

// progress is how far one shard has handed its messages to the Receiver.
type progress struct {
	mu       sync.Mutex
	newest   snowflake
	newestAt time.Time
	// holds counts the unfinished work that lies just after each id.
	holds map[snowflake]int
}

func (p *progress) saw(id snowflake) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if id > p.newest {
		p.newest, p.newestAt = id, time.Now()
	}
}

// hold keeps done at or before id, until release.
func (p *progress) hold(id snowflake) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holds[id]++
}

func (p *progress) release(id snowflake) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holds[id]--; p.holds[id] == 0 {
		delete(p.holds, id)
	}
}

// done is an id up to which no message is missing.
func (p *progress) done() snowflake {
	p.mu.Lock()
	defer p.mu.Unlock()
	done := p.newest
	if time.Since(p.newestAt) < disorder {
		done = snowflakeAt(done.time().Add(-disorder))
	}
	for id := range p.holds {
		done = min(done, id)
	}
	return done
}

// bookmark is what the next process needs to find the messages that nobody heard.
type bookmark struct {
	After snowflake `json:"after,string"`
	// Directs are direct message channels, the latest last.
	Directs []string `json:"directs,omitempty"`
}

// cursor keeps the bookmark in the store. Every replica hears every message, so any may write it.
type cursor struct {
	platform *Platform
	start    snowflake
	shards   []*progress
	saved    string
	urgent   chan struct{}

	mu      sync.Mutex
	directs []string
}

// loadCursor fails only if ctx ends. The first start of all begins at the present.
func loadCursor(ctx context.Context, p *Platform) (*cursor, bool) {
	var stored []byte
	if insist(ctx, p.log, "read the cursor", func() (err error) {
		stored, err = p.shared.Get(ctx, p.sharedKey("cursor"))
		return err
	}) != nil {
		return nil, false
	}
	var mark bookmark
	if json.Unmarshal(stored, &mark) != nil {
		mark = bookmark{After: snowflakeAt(time.Now())}
	}
	return &cursor{platform: p, start: mark.After, directs: mark.Directs, saved: string(stored), urgent: make(chan struct{}, 1)}, true
}

func (c *cursor) newProgress() *progress {
	p := &progress{newest: c.start, holds: map[snowflake]int{}}
	c.shards = append(c.shards, p)
	return p
}

func (c *cursor) noteDirect(channelID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := slices.Index(c.directs, channelID); at >= 0 {
		c.directs = append(slices.Delete(c.directs, at, at+1), channelID)
		return
	}
	c.directs = append(c.directs[max(len(c.directs)+1-knownDirects, 0):], channelID)
	select {
	case c.urgent <- struct{}{}:
	default:
	}
}

func (c *cursor) directChannels() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.directs)
}

// keepSaved saves now and then, and soon after a new direct conversation begins.
func (c *cursor) keepSaved(ctx context.Context) {
	for c.save(ctx); sleep(ctx, time.Second); c.save(ctx) {
		select {
		case <-c.urgent:
		case <-time.After(cursorInterval - time.Second):
		case <-ctx.Done():
			return
		}
	}
}

// save writes the bookmark if it has moved, also when ctx has ended.
func (c *cursor) save(ctx context.Context) {
	mark := bookmark{After: c.shards[0].done(), Directs: c.directChannels()}
	for _, shard := range c.shards[1:] {
		mark.After = min(mark.After, shard.done())
	}
	mark.After = max(mark.After, c.start)
	encoded, _ := json.Marshal(mark) // it always encodes
	if string(encoded) == c.saved {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := c.platform.shared.Put(ctx, c.platform.sharedKey("cursor"), encoded); err != nil {
		c.platform.log.Warn("could not save the cursor", "error", err)
		return
	}
	c.saved = string(encoded)
}
