package mcp

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/countersign/countersign/agent"
)

// people is the backend of a server with AuthUser. Each person has a connection of their own, so
// no token, session or question can cross from one to another.
type people struct {
	service *service
	life    context.Context
	listing *listing
	signIn  *tool
	running sync.WaitGroup

	mu    sync.Mutex
	lines map[agent.PersonID]*line
}

// line is one person's connection. Once it has left people.lines, its last user stops it.
type line struct {
	*supervisor
	person agent.PersonID
	stop   context.CancelFunc
	users  int
	// expiry runs while it has no users, as it has had since idleSince.
	expiry    *time.Timer
	idleSince time.Time
}

func newPeople(life context.Context, s *service) *people {
	p := &people{service: s, life: life, signIn: signInTool(s.config.Name), lines: map[agent.PersonID]*line{}}
	p.listing = &listing{service: s, fallback: p.signIn}
	return p
}

// run looks at the server without a token now and then, to know whether it is up.
func (p *people) run(ctx context.Context) {
	s := p.service
	for delay := s.timing.firstDelay; ctx.Err() == nil; {
		tools, err := s.glance(ctx)
		if refusal, _ := errors.AsType[statusError](err); err == nil || refusal.wantsCredentials() {
			p.listing.learn(ctx, anonymous, tools)
			delay = s.timing.firstDelay
			pause(ctx, s.timing.poll, nil)
		} else if ctx.Err() == nil {
			s.log.Warn("MCP server is unavailable", "reason", s.describe(err), "retry_in", delay)
			p.listing.markDown(ctx, s.describe(err))
			pause(ctx, delay, nil)
			delay = min(2*delay, s.timing.lastDelay)
		}
	}
	p.mu.Lock() // after which borrow sees that life has ended
	for _, l := range p.lines {
		p.drop(l)
	}
	p.mu.Unlock()
	p.running.Wait()
}

func (p *people) requireSignIn(ctx context.Context, person agent.PersonID) error {
	switch signedIn, err := (personalRunner{p.service, p}).SignedIn(ctx, person); {
	case err != nil:
		return p.service.failure(ctx, err, false)
	case !signedIn:
		return &agent.SignInNeeded{Server: p.service.config.Name}
	}
	return nil
}

func (p *people) perform(ctx context.Context, j job) (agent.Result, error) {
	person := j.call.Requester.ID
	if err := p.requireSignIn(ctx, person); err != nil {
		return agent.Result{}, err
	}
	l := p.borrow(person)
	if l == nil {
		return agent.Result{}, p.service.failure(ctx, context.Cause(p.life), false)
	}
	defer p.giveBack(l)
	result, err := l.perform(ctx, j)
	if errors.As(err, new(*agent.SignInNeeded)) {
		p.hangUp(person)
	} else if current := l.state.Load(); errors.Is(err, agent.ErrNotSent) && current.status == agent.ServerUp {
		p.listing.learn(ctx, person, current.tools) // the tool may look different to them
	}
	return result, err
}

// borrow gives nil once the service has stopped.
func (p *people) borrow(person agent.PersonID) *line {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return nil
	}
	l := p.lines[person]
	if l == nil {
		l = p.open(person)
		p.lines[person] = l
	}
	l.users++
	l.expiry.Stop()
	return l
}

func (p *people) open(person agent.PersonID) *line {
	ctx, stop := context.WithCancel(p.life)
	l := &line{person: person, stop: stop}
	dropIfIdle := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if l.users == 0 {
			p.drop(l)
		}
	}
	l.expiry = time.AfterFunc(p.service.timing.idle, dropIfIdle)
	d := p.service.as(p.service.protected.Account(person))
	d.log = d.log.With("person", person)
	l.supervisor = newSupervisor(d, func(next state) {
		if next.status == agent.ServerUp {
			p.listing.learn(ctx, person, next.tools)
		} else if next.needsSignIn {
			dropIfIdle()
		}
	})
	p.running.Go(func() { l.run(ctx) })
	return l
}

func (p *people) giveBack(l *line) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.users--; p.lines[l.person] != l {
		p.drop(l)
	} else if l.users == 0 {
		l.idleSince = time.Now()
		l.expiry.Reset(p.service.timing.idle)
	}
	if len(p.lines) <= p.service.timing.maxIdle {
		return
	}
	var oldest *line
	for _, other := range p.lines {
		if other.users == 0 && (oldest == nil || other.idleSince.Before(oldest.idleSince)) {
			oldest = other
		}
	}
	if oldest != nil {
		p.drop(oldest)
	}
}

// hangUp lets the person's calls finish, and gives their next one a new connection.
func (p *people) hangUp(person agent.PersonID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.lines[person]; l != nil {
		p.drop(l)
	}
}

// drop is called with p.mu held.
func (p *people) drop(l *line) {
	if p.lines[l.person] == l {
		delete(p.lines, l.person)
	}
	if l.users == 0 {
		l.expiry.Stop()
		l.stop()
	}
}
