package discord

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const (
	// typingDelay spares quick turns the request.
	typingDelay = time.Second
	// typingRepeat is a little less than Discord shows it for.
	typingRepeat = 8 * time.Second
	// typingLimit ends the sign if the turn has moved to another replica.
	typingLimit = 15 * time.Minute
)

// ShowStatus implements bot.StatusShower.
func (p *Platform) ShowStatus(place agent.Place, status bot.Status, _ string) {
	if status != bot.StatusWorking {
		p.typing.stop(place)
		return
	}
	p.threads.prepare(place)
	p.typing.start(place)
}

func (p *Platform) showTyping(place agent.Place) {
	ctx, cancel := context.WithTimeout(context.Background(), typingRepeat)
	defer cancel()
	channelID, err := p.threads.channel(ctx, place)
	if err == nil {
		err = p.api.call(ctx, http.MethodPost, "channels/"+channelID+"/typing", nil, nil)
	}
	if err != nil {
		p.log.Debug("could not show typing", "channel", place.Channel, "error", err)
	}
}

// typing has a timer for each place where a turn is at work.
type typing struct {
	show func(agent.Place)

	mu     sync.Mutex
	timers map[string]*time.Timer
}

func newTyping(show func(agent.Place)) *typing {
	return &typing{show: show, timers: map[string]*time.Timer{}}
}

func (t *typing) start(place agent.Place) {
	key, began := homeChannel(place), time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timers[key] != nil {
		return
	}
	t.timers[key] = time.AfterFunc(typingDelay, func() {
		if time.Since(began) > typingLimit {
			t.stop(place)
		} else if t.postpone(place) {
			t.show(place)
		}
	})
}

// postpone puts off the next sign, and reports whether one is due at all. Growing text calls it too:
// the sign cannot be taken back, and would linger under the finished answer.
func (t *typing) postpone(place agent.Place) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	timer := t.timers[homeChannel(place)]
	if timer != nil {
		timer.Reset(typingRepeat)
	}
	return timer != nil
}

func (t *typing) stop(place agent.Place) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if timer := t.timers[homeChannel(place)]; timer != nil {
		timer.Stop()
		delete(t.timers, homeChannel(place))
	}
}
