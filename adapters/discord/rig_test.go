package discord

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const patience = 60 * time.Second

// rig is a fake Discord with one member and one channel, and an adapter that is not yet listening.
type rig struct {
	*discordtest.Server
	t            testing.TB
	ctx          context.Context
	shared       *memory
	logs         *logBuffer
	platform     *Platform
	ana, general string
}

func newRig(t testing.TB, options ...discordtest.Options) *rig {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	fake := discordtest.New(append(options, discordtest.Options{})[0])
	t.Cleanup(fake.Close)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{
		Server: fake, t: t, ctx: ctx, logs: &logBuffer{}, shared: &memory{values: map[string][]byte{}, taken: map[string]int{}},
		ana: fake.AddUser("ana", discordtest.Member), general: fake.AddChannel("general"),
	}
	r.platform = r.replica(discordtest.GuildID)
	t.Cleanup(func() {
		if broken := fake.Violations(); len(broken) > 0 {
			t.Errorf("requests broke Discord's limits: %q", broken)
		}
		if logs := r.logs.String(); strings.Contains(logs, discordtest.BotToken) || strings.Contains(logs, "interaction-token") {
			t.Errorf("a token is in the log:\n%s", logs)
		}
	})
	return r
}

func (r *rig) replica(guilds ...string) *Platform {
	r.t.Helper()
	log := slog.New(slog.NewTextHandler(r.logs, &slog.HandlerOptions{Level: slog.LevelDebug}))
	p, err := New(r.ctx, Options{Token: discordtest.BotToken, Guilds: guilds, APIURL: r.APIURL(), Shared: r.shared, Log: log})
	r.ok(err)
	return p
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v\n%s", err, r.logs)
	}
}

// listen runs the rig's adapter until the test ends, and returns once it is connected.
func (r *rig) listen() *recorder {
	r.t.Helper()
	return r.join(r.platform, &recorder{})
}

func (r *rig) join(p *Platform, rec *recorder) *recorder {
	r.t.Helper()
	sockets := r.Gateway().Live
	r.start(p, rec)
	r.ok(r.WaitSockets(r.ctx, sockets+1))
	return rec
}

func (r *rig) start(p *Platform, rec *recorder) *recorder {
	ctx, cancel := context.WithCancel(r.ctx)
	rec.rig, rec.ended = r, make(chan struct{})
	rec.messages, rec.clicks = make(chan bot.Incoming, 4096), make(chan bot.Click, 64)
	rec.stop = func() { cancel(); <-rec.ended }
	go func() {
		defer close(rec.ended)
		rec.err = p.Run(ctx, rec)
	}()
	r.t.Cleanup(rec.stop)
	return rec
}

// place is where the answer to a mention in #general goes.
func (r *rig) place(thread *discordtest.Thread) agent.Place {
	return agent.Place{Platform: Name, Space: discordtest.GuildID, Channel: r.general, Thread: thread.ID}
}

func (r *rig) post(outgoing bot.Outgoing) bot.MessageID {
	r.t.Helper()
	id, err := r.platform.Post(r.ctx, outgoing)
	r.ok(err)
	return id
}

func (r *rig) only(thread *discordtest.Thread) discordtest.Message {
	r.t.Helper()
	messages := thread.BotMessages()
	if len(messages) != 1 {
		r.t.Fatalf("the bot has %d messages in the thread, want 1: %+v", len(messages), messages)
	}
	return messages[0]
}

func receive[T any](r *rig, from <-chan T) T {
	r.t.Helper()
	select {
	case value := <-from:
		return value
	case <-r.ctx.Done():
		r.t.Fatalf("nothing arrived\n%s", r.logs)
		panic("unreachable")
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// recorder is a Receiver. Its hooks, if set, decide the answers.
type recorder struct {
	onMessage func(context.Context, bot.Incoming) error
	onClick   func(bot.Click) (*bot.Form, error)
	onSubmit  func(bot.Click, []bot.FormValue) []bot.FormProblem

	rig      *rig
	messages chan bot.Incoming
	clicks   chan bot.Click
	stop     func()
	ended    chan struct{}
	err      error
}

func (c *recorder) Message(ctx context.Context, message bot.Incoming) error {
	if c.onMessage != nil {
		if err := c.onMessage(ctx, message); err != nil {
			return err
		}
	}
	c.messages <- message
	return nil
}

func (c *recorder) Click(_ context.Context, click bot.Click) (form *bot.Form, err error) {
	if c.onClick != nil {
		form, err = c.onClick(click)
	}
	if err == nil {
		c.clicks <- click
	}
	return form, err
}

func (c *recorder) SubmitForm(_ context.Context, click bot.Click, values []bot.FormValue) ([]bot.FormProblem, error) {
	return c.onSubmit(click, values), nil
}

func (c *recorder) Overview(context.Context, agent.PersonID) (bot.Overview, error) {
	return bot.Overview{}, nil
}

func (c *recorder) next() bot.Incoming {
	c.rig.t.Helper()
	return receive(c.rig, c.messages)
}

// until gives the texts that arrive up to and including this one.
func (c *recorder) until(last string) []string {
	c.rig.t.Helper()
	var texts []string
	for len(texts) == 0 || texts[len(texts)-1] != last {
		texts = append(texts, c.next().Text)
	}
	return texts
}

// memory is a bot.Shared whose budgets never run out unless refuse says so.
type memory struct {
	mu     sync.Mutex
	values map[string][]byte
	taken  map[string]int
	puts   int
	refuse func(key string) bool
}

func (m *memory) Take(_ context.Context, key string, _ int, _ time.Duration, now time.Time) (bool, time.Time, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.refuse != nil && m.refuse(key) {
		return false, now.Add(10 * time.Millisecond), nil
	}
	m.taken[key]++
	return true, now, nil
}

func (m *memory) Put(_ context.Context, key string, value []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values[key] = value
	m.puts++
	return nil
}

func (m *memory) Get(_ context.Context, key string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key], nil
}

type logBuffer struct {
	mu      sync.Mutex
	text    bytes.Buffer
	written chan struct{}
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.written != nil {
		close(l.written)
		l.written = nil
	}
	return l.text.Write(line)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	for {
		r.logs.mu.Lock()
		found, written := strings.Contains(r.logs.text.String(), text), make(chan struct{})
		r.logs.written = written
		r.logs.mu.Unlock()
		if found {
			return
		}
		receive(r, written)
	}
}
