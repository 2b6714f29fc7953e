package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/internal/rig"
	"github.com/countersign/countersign/internal/testtools"
)

var (
	binary     string
	buildFlags []string
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "countersign-e2e")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "countersign")
	build := exec.Command("go", slices.Concat([]string{"build", "-o", binary}, buildFlags, []string{"./cmd/countersign"})...)
	build.Dir, build.Stderr = testtools.Root(), os.Stderr
	code := 1
	if build.Run() == nil {
		code = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(code)
}

const apiKey = "sk-e2e-very-secret"

// world is a workspace, a model, a tool server and a store, for one test.
type world struct {
	*testing.T
	ctx   context.Context
	dir   string
	env   []string
	chat  rig.Chat
	model *openaitest.Server
	tools *mcptest.Server
	// In config, {ana}, {bo}, {cy} and {finance} stand for principals, and {desk} for a second channel.
	config string

	ana, bo, cy, finance string
	channel, desk        string
	// gate holds the slow tools, and the model's "slow" answers, until open is called.
	gate chan struct{}
	open func()

	mu     sync.Mutex
	script openaitest.Script
	// asked gets a value for each model request.
	asked chan struct{}
}

type setup struct {
	platform, store, config string
	chat                    rig.ChatOptions
}

func newWorld(t *testing.T, s setup) *world {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	w := &world{T: t, ctx: ctx, dir: t.TempDir(), config: s.config, gate: make(chan struct{}), asked: make(chan struct{}, 10_000)}
	w.open = sync.OnceFunc(func() { close(w.gate) })
	w.chat = w.addChat(cmp.Or(s.platform, "slack"), s.chat)
	w.ana, w.bo, w.cy = w.chat.AddPerson("Ana"), w.chat.AddPerson("Bo"), w.chat.AddPerson("Cy")
	w.finance = w.chat.AddGroup(w.ana, w.bo, w.cy)
	w.channel, w.desk = w.chat.AddChannel("support"), w.chat.AddChannel("finance-desk")
	w.model = openaitest.New(t, w.reply)
	w.tools = mcptest.Start(w.shopTools()...)
	t.Cleanup(w.tools.Close)
	t.Cleanup(func() {
		if refusals := w.model.Refusals(); len(refusals) > 0 {
			t.Errorf("the model refused requests: %q", refusals)
		}
	})
	w.env = append(w.env, "OPENAI_BASE_URL="+w.model.URL, "OPENAI_API_KEY="+apiKey, "OPENAI_MODEL=fake", "COUNTERSIGN_LISTEN=127.0.0.1:0", "GORACE=atexit_sleep_ms=0")
	if s.store == "redis" {
		w.env = append(w.env, "REDIS_URL="+redistest.Start(t).URL)
	}
	return w
}

func (w *world) addChat(name string, options rig.ChatOptions) rig.Chat {
	options.AckTimeout = 20 * time.Second // a busy machine must not fail a click
	chat, err := rig.NewChat(name, options)
	w.must(err)
	w.env = append(w.env, chat.Env()...)
	w.Cleanup(func() {
		if faults := chat.Faults(); len(faults) > 0 {
			w.Errorf("%s saw: %.10q", name, faults)
		}
		chat.Close()
	})
	return chat
}

// onBoth runs a test on Slack with SQLite and on Discord with Redis.
func onBoth(t *testing.T, config string, test func(*world)) {
	t.Parallel()
	for _, s := range []setup{{platform: "slack", config: config}, {platform: "discord", store: "redis", config: config}} {
		t.Run(s.platform, func(t *testing.T) { test(newWorld(t, s)) })
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) shopTools() []mcptest.Tool {
	echo := func(_ context.Context, call mcptest.Call) (string, error) {
		return fmt.Sprintf("%s did %s", call.Tool, call.Arguments), nil
	}
	slow := func(ctx context.Context, call mcptest.Call) (string, error) {
		select {
		case <-w.gate:
		case <-ctx.Done():
		}
		return echo(ctx, call)
	}
	return []mcptest.Tool{
		{Name: "read_note", ReadOnly: true, Handler: echo},
		{Name: "write_note", Handler: echo, Schema: `{"type":"object","properties":{"text":{"type":"string"}}}`},
		{Name: "slow_read", ReadOnly: true, Handler: slow},
		{Name: "slow_write", Handler: slow},
		{Name: "issue_refund", Handler: echo, Schema: `{"type":"object","properties":{"amount":{"maximum":100000},"order":{"type":"string"}}}`},
		{Name: "leak", ReadOnly: true, Handler: func(context.Context, mcptest.Call) (string, error) { return "the key is " + apiKey, nil }},
	}
}

// useModel replaces the model's usual behaviour.
func (w *world) useModel(script openaitest.Script) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.script = script
}

func (w *world) reply(request *openaitest.Request) openaitest.Reply {
	w.asked <- struct{}{}
	w.mu.Lock()
	script := w.script
	w.mu.Unlock()
	if script != nil {
		return script(request)
	}
	return w.obey(request)
}

// obey does as it is told. "call a {…} and b {…}" calls tools and reports their results, "slow x" stops
// halfway until the gate opens, and anything else is echoed.
func (w *world) obey(request *openaitest.Request) openaitest.Reply {
	var results []string
	for i := len(request.Messages) - 1; request.Messages[i].Role == "tool"; i-- {
		results = slices.Insert(results, 0, strings.TrimPrefix(request.Messages[i].Text, "Error: "))
	}
	if results != nil {
		return openaitest.Reply{Text: "Results: " + strings.Join(results, " | "), Chunks: 3}
	}
	text := said(request)
	if calls, ok := strings.CutPrefix(text, "call "); ok {
		var reply openaitest.Reply
		for call := range strings.SplitSeq(calls, " and ") {
			name, arguments, _ := strings.Cut(call, " ")
			if !strings.Contains(name, "__") {
				name = "shop__" + name
			}
			reply.Calls = append(reply.Calls, openaitest.Call{Name: name, Arguments: arguments})
		}
		return reply
	}
	reply := openaitest.Reply{Text: "You said: " + text + ". The end.", Chunks: 4}
	if strings.HasPrefix(text, "slow") {
		reply.Gate, reply.GateAfter = w.gate, 2
	}
	return reply
}

// said is the newest user message, without the line that names its speaker.
func said(request *openaitest.Request) string {
	_, text, _ := strings.Cut(request.LastUserText(), "\n")
	return text
}

func (w *world) id(person string) string { return w.chat.Name() + ":" + person }

func (w *world) writeConfig() {
	config := w.config
	if !strings.Contains(config, "mcpServers:") {
		config += "\nmcpServers:\n  shop: {url: \"{shop}\"}\n"
	}
	config = strings.NewReplacer("{ana}", w.id(w.ana), "{bo}", w.id(w.bo), "{cy}", w.id(w.cy), "{finance}", w.finance,
		"{desk}", w.id(w.desk), "{shop}", w.tools.URL).Replace(config)
	w.must(os.WriteFile(filepath.Join(w.dir, "countersign.yaml"), []byte(config), 0o600))
}

// serve starts a replica and waits until it is ready.
func (w *world) serve() *rig.Process {
	w.Helper()
	process := w.launch()
	_, err := process.WaitOutput(w.ctx, `msg=ready`)
	w.must(err)
	return process
}

func (w *world) launch() *rig.Process {
	w.Helper()
	w.writeConfig()
	process, err := rig.Start(context.WithoutCancel(w.ctx), w.dir, w.env, binary, "serve")
	w.must(err)
	w.Cleanup(func() {
		process.Kill()
		output := process.Output()
		if strings.Contains(output, apiKey) || strings.Contains(output, "DATA RACE") || strings.Contains(output, "panic") {
			w.Error("the bot's log has a secret, a race or a panic")
		}
		if w.Failed() {
			w.Logf("the bot's log:\n%.6000s", output)
		}
	})
	return process
}

// run runs a command to its end.
func (w *world) run(input string, args ...string) (string, error) {
	command := exec.CommandContext(w.ctx, binary, args...)
	command.Dir, command.Env, command.Stdin = w.dir, rig.CleanEnv(w.env...), strings.NewReader(input)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, stderr.String())
	}
	return string(output), err
}

func (w *world) output(args ...string) string {
	w.Helper()
	output, err := w.run("", args...)
	w.must(err)
	return output
}

func (w *world) audit(args ...string) (entries []bot.AuditEntry) {
	w.Helper()
	for line := range strings.Lines(w.output(append([]string{"audit", "--json"}, args...)...)) {
		var entry bot.AuditEntry
		w.must(json.Unmarshal([]byte(line), &entry))
		entries = append(entries, entry)
	}
	return entries
}

func (w *world) expectEvents(want string) {
	w.Helper()
	var events []string
	for _, entry := range w.audit() {
		events = append(events, string(entry.Event))
	}
	if got := strings.Join(events, " "); got != want {
		w.Errorf("the audit log has %q, want %q", got, want)
	}
}

// ask has Ana mention the bot.
func (w *world) ask(text string) rig.Thread { return w.chat.Mention(w.ana, w.channel, text) }

func (w *world) see(thread rig.Thread, text string) rig.Message {
	w.Helper()
	message, err := rig.WaitFor(w.ctx, thread, func(m rig.Message) bool { return m.Has(text) })
	if err != nil {
		w.Fatalf("waiting for %q: %v", text, err)
	}
	return message
}

// seePartial also takes a message that is still being written.
func (w *world) seePartial(thread rig.Thread, text string) {
	w.Helper()
	_, err := rig.WaitFor(w.ctx, thread, func(m rig.Message) bool { return strings.Contains(m.Text, text) })
	w.must(err)
}

// card waits for a message that has this button and this text.
func (w *world) card(thread rig.Thread, button, text string) rig.Message {
	w.Helper()
	message, err := rig.WaitFor(w.ctx, thread, func(m rig.Message) bool { return m.Offers(button) && m.Has(text) })
	if err != nil {
		w.Fatalf("waiting for a card with %q and %q: %v", button, text, err)
	}
	return message
}

func (w *world) click(thread rig.Thread, person string, card rig.Message, label string) {
	w.Helper()
	w.must(thread.Click(w.ctx, person, card, label))
}

func (w *world) refusedClick(thread rig.Thread, person string, card rig.Message, label, why string) {
	w.Helper()
	w.click(thread, person, card, label)
	_, err := thread.WaitWhisper(w.ctx, person, why)
	w.must(err)
}

func (w *world) messages(thread rig.Thread) []rig.Message {
	messages, _ := thread.Wait(w.ctx, func([]rig.Message) bool { return true })
	return messages
}

// settle waits until the bot has dealt with everything sent to the thread so far.
func (w *world) settle(thread rig.Thread) {
	w.Helper()
	marker := fmt.Sprint("marker", time.Now().UnixNano())
	thread.Mention(w.ana, marker)
	w.see(thread, marker+". The end.")
}

func (w *world) expectShown(thread rig.Thread, text string, times int) {
	w.Helper()
	messages, count := w.messages(thread), 0
	for _, message := range messages {
		count += strings.Count(message.Text, text)
	}
	if count != times {
		w.Errorf("%q is shown %d times, want %d:\n%s", text, count, times, rig.Transcript(messages))
	}
}

func (w *world) expectCalls(tool string, arguments ...string) {
	w.Helper()
	var got []string
	for _, call := range w.tools.Calls(tool) {
		got = append(got, string(call.Arguments))
	}
	if !slices.Equal(got, arguments) {
		w.Errorf("%s was called with %.200q, want %.200q", tool, got, arguments)
	}
}

func (w *world) awaitCall(tool string, count int) {
	w.Helper()
	_, err := w.tools.Wait(w.ctx, tool, count)
	w.must(err)
}

// awaitRequests waits for this many more model requests.
func (w *world) awaitRequests(count int) {
	w.Helper()
	for range count {
		select {
		case <-w.asked:
		case <-w.ctx.Done():
			w.Fatal("the model was not asked")
		}
	}
}

func (w *world) lastRequest() *openaitest.Request {
	requests := w.model.Requests()
	return requests[len(requests)-1]
}

func (w *world) expectIn(text string, wanted ...string) {
	w.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			w.Errorf("%q is missing from:\n%.3000s", want, text)
		}
	}
}
