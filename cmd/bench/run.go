package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/internal/rig"
)

// benchRun is one workload's fakes, store and bot. Nothing carries over to the next.
type benchRun struct {
	options
	ctx     context.Context
	command []string
	dir     string
	env     []string

	chat     rig.Chat
	people   []string
	channels []string
	model    *openaitest.Server
	tools    *mcptest.Server
	redis    *redistest.Server
	bot      *rig.Process

	// onRequest, if set, sees each model request.
	onRequest atomic.Pointer[func(*openaitest.Request)]
	// firstTokens holds, by turn id, when the model began its answer.
	firstTokens sync.Map
	turns       atomic.Int64
}

func newRun(ctx context.Context, o options, command []string) (r *benchRun, err error) {
	r = &benchRun{options: o, ctx: ctx, command: command}
	if r.chat, err = rig.NewChat(o.platform, rig.ChatOptions{}); err != nil {
		return nil, err
	}
	for i := range 20 {
		r.people = append(r.people, r.chat.AddPerson(fmt.Sprint("Person ", i)))
		r.channels = append(r.channels, r.chat.AddChannel(fmt.Sprint("room-", i)))
	}
	r.model = openaitest.Start(r.reply, openaitest.Options{AnyNumberOfTools: true})
	r.tools = mcptest.Start(baseTools...)
	r.env = append(r.chat.Env(), "OPENAI_BASE_URL="+r.model.URL, "OPENAI_API_KEY=bench-key", "OPENAI_MODEL=bench",
		"RIG_MCP_URL="+r.tools.URL, "COUNTERSIGN_LISTEN=127.0.0.1:0")
	if o.overHTTP {
		r.env = append(r.env, "SLACK_APP_TOKEN=", "SLACK_SIGNING_SECRET="+slacktest.SigningSecret)
	}
	if r.dir, err = os.MkdirTemp("", "countersign-bench"); err == nil {
		// The limit on turns is out of reach, not off, so that checking it is paid for.
		config := "limits: {turns_per_minute: 1000000}\nmcpServers:\n  rig: {url: \"${RIG_MCP_URL}\"}\n" + o.config
		err = os.WriteFile(filepath.Join(r.dir, "countersign.yaml"), []byte(config), 0o600)
	}
	if err == nil && o.store == "redis" {
		if r.redis, err = redistest.Launch(ctx, r.dir); err == nil {
			r.env = append(r.env, "REDIS_URL="+r.redis.URL)
		}
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *benchRun) start() (err error) {
	if r.bot, err = rig.Start(r.ctx, r.dir, r.env, r.command...); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
	defer cancel()
	go func() {
		select {
		case <-r.bot.Exited():
			cancel()
		case <-ctx.Done():
		}
	}()
	if slack, ok := r.chat.(*rig.Slack); ok && r.overHTTP {
		address, err := r.bot.WaitOutput(ctx, `(?s)address=(\S+).*msg=ready`)
		if err == nil {
			slack.SendEventsTo("http://" + address[1] + "/slack/events")
		}
		return err
	}
	if err := r.chat.WaitConnected(ctx, 1); err != nil {
		return fmt.Errorf("the bot did not connect: %s", r.bot.Output())
	}
	return nil
}

func (r *benchRun) close() {
	if r.bot != nil {
		r.bot.Kill()
	}
	if r.redis != nil {
		r.redis.Stop()
	}
	r.chat.Close()
	r.model.Close()
	r.tools.Close()
	_ = os.RemoveAll(r.dir) // it is only a scratch folder
}

func (r *benchRun) scaled(count int) int { return max(1, int(float64(count)*r.scale)) }

// turn is one question, and the thread that must get its answer.
type turn struct {
	id     string
	person string
	thread rig.Thread
	asked  time.Time
	lasts  time.Duration
}

func (t turn) answer() string { return answerTo(t.id, t.lasts) }

func (r *benchRun) ask(task task) turn {
	n := int(r.turns.Add(1))
	t := turn{id: fmt.Sprint("t", n), person: r.people[n%len(r.people)], asked: time.Now(), lasts: task.lasts}
	t.thread = r.chat.Mention(t.person, r.channels[n/len(r.people)%len(r.channels)], task.message(t.id))
	return t
}

// answered waits for the whole answer, and fails if the thread has it more than once.
func (r *benchRun) answered(ctx context.Context, t turn) (rig.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	message, err := rig.WaitFor(ctx, t.thread, func(m rig.Message) bool { return m.Has(t.answer()) })
	if err != nil {
		return message, fmt.Errorf("turn %s: %w", t.id, err)
	}
	messages, _ := t.thread.Wait(ctx, func([]rig.Message) bool { return true })
	count := 0
	for _, shown := range messages {
		count += strings.Count(shown.Text, "Answer "+t.id+":")
	}
	if count != 1 {
		return message, fmt.Errorf("turn %s was answered more than once:\n%s", t.id, rig.Transcript(messages))
	}
	return message, nil
}

// repeat runs count turns, width at a time, and checks each answer.
func (r *benchRun) repeat(count, width int, task task) error {
	return r.parallel(count, width, func(ctx context.Context) error {
		_, err := r.answered(ctx, r.ask(task))
		return err
	})
}

func (r *benchRun) parallel(count, width int, do func(context.Context) error) error {
	group, ctx := errgroup.WithContext(r.ctx)
	group.SetLimit(width)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx) })
	}
	return group.Wait()
}

// warmUp lets a bot fill its caches and compile its hot paths.
func (r *benchRun) warmUp() error { return r.repeat(r.scaled(200), 8, task{tool: readTool}) }
