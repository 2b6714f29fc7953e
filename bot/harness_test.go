package bot_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/countersign/countersign/adapters/sqlite"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
	"github.com/countersign/countersign/secret"
)

// The tests in this package run on a simulated clock, with a real store. They crash the bot between
// any two steps, which tests of the binary cannot aim for.

var here = agent.Place{Platform: "slack", Channel: "C1", Thread: "1"}

type modelFunc func(context.Context, agent.Request, func(string)) (agent.Reply, error)

func (f modelFunc) Stream(ctx context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
	return f(ctx, request, onText)
}

type store interface {
	bot.Store
	backup.Store
}

// harness outlives the bots that it starts.
type harness struct {
	*testing.T
	store        store
	model        modelFunc
	config       policy.Config
	schedules    []bot.Schedule
	everyoneLeft atomic.Bool
	// changed, if set, is told of each post and edit, for tests on the real clock.
	changed     chan struct{}
	renewalTime time.Duration
	// traffic counts the bytes of state and transcript that go to and from the store.
	traffic atomic.Int64
	// refuse and onRun, if set, see each post and each tool call.
	refuse func(bot.Outgoing) error
	onRun  func(context.Context, agent.Invocation)
	now    *life

	mu       sync.Mutex
	shown    []shown
	runs     []agent.Invocation
	whispers []string
	inputs   int
}

// shown is a message with every content that it has had.
type shown struct {
	revisions []bot.Outgoing
	posted    time.Time
	deleted   bool
}

func (s shown) latest() bot.Outgoing { return s.revisions[len(s.revisions)-1] }

func simulate(t *testing.T, test func(*harness)) {
	synctest.Test(t, func(t *testing.T) {
		store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "test.db"))
		if err != nil {
			t.Fatal(err)
		}
		h := &harness{T: t, store: store}
		defer store.Close()
		defer h.stop()
		test(h)
	})
}

// life is one run of the bot. It is its store, platform and tool server, all of which fail once it
// has crashed.
type life struct {
	bot.Store
	*harness
	// fuse counts down the steps until the crash.
	fuse             atomic.Int64
	receiver         bot.Receiver
	cancel           context.CancelFunc
	listening, ended chan struct{}
}

var errCrashed = errors.New("crashed")

func (h *harness) start() {
	h.stop()
	ctx, cancel := context.WithCancel(h.Context())
	l := &life{Store: h.store, harness: h, cancel: cancel, listening: make(chan struct{}), ended: make(chan struct{})}
	l.fuse.Store(1 << 60)
	tools := agent.NewRegistry()
	rules, err := policy.Compile(h.config, []string{"shop"})
	if err = errors.Join(err, tools.Set(agent.Server{Name: "shop", Status: agent.ServerUp, Tools: []agent.ToolSpec{{Name: "refund"}, {Name: "read", ReadOnly: true}}, Runner: runner{l}})); err != nil {
		h.Fatal(err)
	}
	b := bot.New(bot.Options{
		Store: l, Platforms: []bot.Platform{l}, Tools: tools, Secrets: &secret.Scrubber{}, Log: slog.New(slog.DiscardHandler), Workers: 2,
		Settings: bot.Settings{Setup: agent.Setup{Model: h.model}, Policy: rules, Schedules: h.schedules, Limits: agent.Limits{Steps: 25, TurnTime: 10 * time.Minute, ResultBytes: 1000, HistoryBytes: 1 << 20}},
	})
	go func() {
		defer close(l.ended)
		if err := b.Run(ctx); err != nil {
			h.Error(err)
		}
	}()
	h.now = l
	if <-l.listening; h.changed == nil {
		synctest.Wait()
	}
}

func (h *harness) stop() {
	if h.now != nil {
		h.now.cancel()
		<-h.now.ended
	}
}

// pass lets simulated time go by.
func (h *harness) pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func (h *harness) nextID() string {
	h.inputs++
	return fmt.Sprint(h.inputs)
}

func (h *harness) say(person agent.PersonID, text string) error { return h.sayIn(here, person, text) }

func (h *harness) sayIn(place agent.Place, person agent.PersonID, text string) error {
	return h.now.receiver.Message(h.Context(), bot.Incoming{ID: bot.MessageID(h.nextID()), Place: place, From: person, Text: text, Addressed: true})
}

func (h *harness) messages() []shown {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.shown), func(s shown) bool { return s.deleted })
}

// texts gives what the thread shows, a message a line.
func (h *harness) texts() (texts []string) {
	for _, message := range h.messages() {
		text := message.latest().Markdown
		if card := message.latest().Card; card != nil {
			text = fmt.Sprint(card.Notes)
		}
		texts = append(texts, text)
	}
	return texts
}

// step does something unless the bot has crashed. The crash can also come just after it.
func (l *life) step(do func() error) error {
	if l.fuse.Add(-1) < 0 {
		return errCrashed
	}
	err := do()
	select {
	case l.changed <- struct{}{}:
	default:
	}
	if l.fuse.Add(-1) < 0 {
		return errCrashed
	}
	return err
}

func (l *life) crashed() bool { return l.fuse.Load() < 0 }

func (l *life) Submit(ctx context.Context, submission bot.Submission) (receipt bot.Receipt, err error) {
	err = l.step(func() error { receipt, err = l.Store.Submit(ctx, submission); return err })
	if thread := receipt.Claimed; thread != nil {
		l.traffic.Add(int64(len(thread.State) + len(slices.Concat(thread.Transcript...))))
	}
	return receipt, err
}

func (l *life) Commit(ctx context.Context, lease bot.Lease, change bot.Change) (committed bot.Committed, err error) {
	err = l.step(func() error { committed, err = l.Store.Commit(ctx, lease, change); return err })
	l.traffic.Add(int64(len(change.State) + len(slices.Concat(change.Append...))))
	return committed, err
}

func (l *life) Claim(ctx context.Context, request bot.ClaimRequest) ([]bot.Thread, time.Time, error) {
	if l.crashed() {
		return nil, time.Time{}, errCrashed
	}
	return l.Store.Claim(ctx, request)
}

func (l *life) Renew(ctx context.Context, leases []bot.Lease, until time.Time) ([]bot.LeaseStatus, error) {
	<-time.After(l.renewalTime)
	if l.crashed() {
		return slices.Repeat([]bot.LeaseStatus{{Lost: true}}, len(leases)), nil
	}
	return l.Store.Renew(ctx, leases, until)
}

func (*life) Traits() bot.Traits {
	return bot.Traits{
		Name: "slack", TextLimit: 200, Measure: func(text string) int { return len(text) }, CardLimit: 3000, CardFields: 10, FieldLimit: 1000,
		FormFields: 5, FormValueLimit: 1000, DraftInterval: time.Second,
	}
}

func (l *life) Run(ctx context.Context, receiver bot.Receiver) error {
	l.receiver = receiver
	close(l.listening)
	<-ctx.Done()
	return nil
}

func (*life) Connected() bool { return true }

func (l *life) Whisper(_ context.Context, whisper bot.Whisper) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.whispers = append(l.whispers, whisper.Text)
	return nil
}

func (*life) Destination(_ context.Context, name string, _ agent.PersonID, _ agent.Place) (bot.Destination, error) {
	return bot.Destination{ID: name, Place: here}, nil
}

func (l *life) Account(_ context.Context, id agent.PersonID, _ agent.Place) (bot.Account, error) {
	if id == "slack:poison" {
		panic("a bug")
	}
	return bot.Account{Person: agent.Person{ID: id}, Member: true, Disabled: l.everyoneLeft.Load()}, nil
}

func (l *life) Post(_ context.Context, message bot.Outgoing) (id bot.MessageID, err error) {
	return bot.MessageID(message.Key), l.step(func() error {
		if l.refuse != nil && l.refuse(message) != nil {
			return l.refuse(message)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.shown = append(l.shown, shown{revisions: []bot.Outgoing{message}, posted: time.Now()})
		return nil
	})
}

func (l *life) change(id bot.MessageID, change func(*shown)) error {
	return l.step(func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		i := slices.IndexFunc(l.shown, func(s shown) bool { return s.latest().Key == string(id) && !s.deleted })
		if i < 0 {
			return &bot.RefusedError{Reason: "message_not_found"}
		}
		change(&l.shown[i])
		return nil
	})
}

func (l *life) Edit(_ context.Context, id bot.MessageID, message bot.Outgoing) error {
	return l.change(id, func(s *shown) { s.revisions = append(slices.Clip(s.revisions), message) })
}

func (l *life) Delete(ctx context.Context, _ agent.Place, id bot.MessageID) error {
	if found, err := l.Find(ctx, bot.Outgoing{Key: string(id)}, time.Time{}); found == "" {
		return err
	}
	return l.change(id, func(s *shown) { s.deleted = true })
}

func (l *life) Find(_ context.Context, message bot.Outgoing, _ time.Time) (bot.MessageID, error) {
	err := l.change(bot.MessageID(message.Key), func(*shown) {})
	if err == nil {
		return bot.MessageID(message.Key), nil
	} else if errors.Is(err, errCrashed) {
		return "", err
	}
	return "", nil
}

type runner struct{ *life }

func (r runner) Run(ctx context.Context, call agent.Invocation) (agent.Result, error) {
	err := r.step(func() error {
		r.mu.Lock()
		r.runs = append(r.runs, call)
		r.mu.Unlock()
		if r.onRun != nil {
			r.onRun(ctx, call)
		}
		return ctx.Err()
	})
	return agent.Result{Text: "refunded"}, err
}
