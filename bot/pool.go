package bot

import (
	"slices"
	"sync"

	"github.com/countersign/countersign/agent"
)

// pool bounds the model and tool calls in flight. When it is full, people take turns at the slots
// that come free, so one person's flood delays another by one call at most.
type pool struct {
	size int

	mu   sync.Mutex
	busy int
	// line has each waiting person once. Their tickets are in order of arrival.
	line    []agent.PersonID
	tickets map[agent.PersonID][]*ticket
}

// ticket is a place in line. Its channel is closed once it stands for a slot.
type ticket struct {
	person  agent.PersonID
	granted chan struct{}
}

// take returns nil if it has a slot at once.
func (p *pool) take(person agent.PersonID) *ticket {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.busy < p.size {
		p.busy++
		return nil
	}
	if p.tickets == nil {
		p.tickets = map[agent.PersonID][]*ticket{}
	}
	if len(p.tickets[person]) == 0 {
		p.line = append(p.line, person)
	}
	t := &ticket{person, make(chan struct{})}
	p.tickets[person] = append(p.tickets[person], t)
	return t
}

func (t *ticket) isGranted() bool {
	select {
	case <-t.granted:
		return true
	default:
		return false
	}
}

func (p *pool) free() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.passOn()
}

func (p *pool) passOn() {
	if len(p.line) == 0 {
		p.busy--
		return
	}
	person := p.line[0]
	close(p.tickets[person][0].granted)
	if p.line, p.tickets[person] = p.line[1:], p.tickets[person][1:]; len(p.tickets[person]) > 0 {
		p.line = append(p.line, person)
	} else {
		delete(p.tickets, person)
	}
}

// cancel gives up a place in line, or the slot that it has become.
func (p *pool) cancel(t *ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.isGranted() {
		p.passOn()
		return
	}
	p.tickets[t.person] = slices.DeleteFunc(p.tickets[t.person], func(other *ticket) bool { return other == t })
	if len(p.tickets[t.person]) == 0 {
		delete(p.tickets, t.person)
		p.line = slices.DeleteFunc(p.line, func(person agent.PersonID) bool { return person == t.person })
	}
}

func (p *pool) inUse() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.busy
}
