package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/internal/rig"
	"github.com/countersign/countersign/internal/testtools"
)

var signInLink = regexp.MustCompile(`http://127\.0\.0\.1:\d+/oauth/[^\s<>|]+`)

func whoAmI(_ context.Context, call mcptest.Call) (string, error) {
	return "inbox of " + call.Account + ", via " + call.Header.Get("Authorization"), nil
}

// protect adds a server that wants a sign-in, and fixes the bot's port so that links outlast a restart.
func (w *world) protect(auth string) {
	server := mcptest.StartProtected(mcptest.Protection{OpenListing: auth == "user"},
		mcptest.Tool{Name: "inbox", ReadOnly: true, Handler: whoAmI}, mcptest.Tool{Name: "send", Handler: whoAmI})
	w.Cleanup(server.Close)
	port, err := redistest.FreePort(w.ctx)
	w.must(err)
	w.config = fmt.Sprintf("listen: 127.0.0.1:%s\nmcpServers:\n  mail: {url: %q, auth: %s}", port, server.URL, auth)
}

func (w *world) linkFor(thread rig.Thread, person string) string {
	w.Helper()
	text, err := thread.WaitWhisper(w.ctx, person, "works once")
	w.must(err)
	return signInLink.FindString(text)
}

func TestEachPersonSignsInAndUsesOnlyTheirOwnToken(t *testing.T) {
	w := newWorld(t, setup{})
	w.protect("user")
	first := w.serve()
	thread := w.ask("call mail__inbox {}")
	link := w.linkFor(thread, w.ana)
	w.expectShown(thread, "/oauth/", 0)
	w.must(mcptest.SignIn(w.ctx, link, "ana"))
	w.see(thread, "inbox of ana, via Bearer [secret]")
	if mcptest.SignIn(w.ctx, link, "thief") == nil {
		t.Error("the link worked twice")
	}

	thread.Mention(w.bo, "call mail__inbox {}")
	w.must(mcptest.SignIn(w.ctx, w.linkFor(thread, w.bo), "bo"))
	w.see(thread, "inbox of bo")
	for _, message := range w.lastRequest().Messages {
		if message.Role == "tool" && strings.Contains(message.Text, "inbox of ana") {
			t.Error("Ana's result is in Bo's turn")
		}
	}

	thread.Mention(w.cy, "call mail__send {}")
	link = w.linkFor(thread, w.cy)
	w.refusedClick(thread, w.ana, w.card(thread, "Cancel", ""), "Send the link again", "for the person who made the request")
	first.Kill()
	w.serve()
	w.must(mcptest.SignIn(w.ctx, link, "cy"))
	w.click(thread, w.cy, w.card(thread, "Approve", "mail.send"), "Approve")
	w.see(thread, "inbox of cy")
	if log := w.output("audit"); strings.Contains(log, "inbox of") {
		t.Errorf("a personal result is in the audit log:\n%s", log)
	}

	thread.Mention(w.ana, "!connections")
	w.see(thread, "`mail`: signed in")
	thread.Mention(w.ana, "!disconnect mail")
	w.see(thread, "`mail`: not signed in")
	again := w.ask("call mail__inbox {}")
	w.click(again, w.ana, w.card(again, "Cancel", ""), "Cancel")
	w.see(again, "chose not to sign in")
}

func TestOperatorMakesTheSharedSignIn(t *testing.T) {
	w := newWorld(t, setup{})
	w.protect("shared")
	w.writeConfig()
	login, err := rig.Start(w.ctx, w.dir, w.env, binary, "tools", "login", "mail")
	w.must(err)
	link, err := login.WaitOutput(w.ctx, signInLink.String()+"\n")
	w.must(err)
	w.must(mcptest.SignIn(w.ctx, strings.TrimSpace(link[0]), "team"))
	w.must(login.Stop(syscall.Signal(0)))
	w.serve()
	w.see(w.ask("call mail__inbox {}"), "inbox of team")
}

func (w *world) askingTools() {
	answer := func(_ context.Context, call mcptest.Call) (string, error) { return fmt.Sprint(call.Answer), nil }
	w.tools.SetTools(
		mcptest.Tool{Name: "book", Handler: answer, Question: &mcptest.Question{Message: "How many? <!channel>", Schema: `{"type":"object","required":["seats"],
			"properties":{"seats":{"type":"integer","minimum":1},"room":{"type":"string","enum":["red","blue"],"default":"red"}}}`}},
		mcptest.Tool{Name: "pay", ReadOnly: true, Handler: answer, Question: &mcptest.Question{Message: "Pay here", URL: "https://pay.example/42"}})
}

func TestServersQuestionBecomesAFormForTheRequesterOnly(t *testing.T) {
	onBoth(t, "workers: 1", func(w *world) {
		w.askingTools()
		w.serve()
		thread := w.ask("call book {}")
		w.click(thread, w.ana, w.card(thread, "Approve", ""), "Approve")
		card := w.card(thread, "Answer", "How many?")
		w.refusedClick(thread, w.bo, card, "Answer", "for the person who made the request")
		w.see(w.ask("meanwhile"), "The end.")
		problems, err := thread.Fill(w.ctx, w.ana, card, "Answer", map[string]string{"seats": "0"})
		w.must(err)
		w.expectIn(problems, "minimum")
		_, err = thread.Fill(w.ctx, w.ana, card, "Answer", map[string]string{"seats": "3"})
		w.must(err)
		w.see(thread, `Results: {accept {"room":"red","seats":3}}`)
		w.expectEvents("requested approved started answered succeeded")

		thread = w.ask("call pay {}")
		w.click(thread, w.ana, w.card(thread, "Decline", "https://pay.example/42"), "Decline")
		w.see(thread, "Results: {decline")
	})
}

func TestServersQuestionBecomesATerminalPrompt(t *testing.T) {
	w := newWorld(t, setup{})
	w.askingTools()
	w.writeConfig()
	output, err := w.run("call book {}\ny\ny\nblue\n2\ncall pay {}\ny\n", "chat")
	w.must(err)
	w.expectIn(output, `Results: {accept {"room":"blue","seats":2}}`, "https://pay.example/42", "Results: {accept null}")
}

func TestRealServersResourcesPromptsProgressAndFiles(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.config = fmt.Sprintf("mcpServers:\n  all: {command: %q}", testtools.NPMBin(w.T, "mcp-server-everything"))
		w.serve()
		if env := w.see(w.ask("call all__get-env {}"), "PATH").Text; strings.Contains(env, "TOKEN") || strings.Contains(env, "OPENAI") {
			w.Errorf("the child has %s", env)
		}
		w.see(w.ask("call all__list_resources {}"), "demo://")
		w.see(w.ask("!prompts"), "!prompt all.args-prompt city=…")
		w.see(w.ask(`!prompt all.args-prompt city="New Town"`), "weather in New Town")
		w.see(w.ask("!prompt all.args-prompt"), "needs more")

		slow := w.ask(`call all__trigger-long-running-operation {"duration":6,"steps":12}`)
		_, err := rig.WaitFor(w.ctx, slow, func(m rig.Message) bool { return strings.Contains(m.Progress+m.Text, "%") })
		w.must(err)
		w.see(slow, "Results:")
		pictured := w.ask("call all__get-tiny-image {}")
		_, err = rig.WaitFor(w.ctx, pictured, func(m rig.Message) bool { return m.Files == 1 })
		w.must(err)
	})
}

func TestHangUpReloadsWithoutDroppingATurnAndABadFileChangesNothing(t *testing.T) {
	w := newWorld(t, setup{})
	process := w.serve()
	reload := func(config, logged string) {
		w.config = config
		w.writeConfig()
		process.Signal(syscall.SIGHUP)
		_, err := process.WaitOutput(w.ctx, logged)
		w.must(err)
	}
	running := w.ask("call slow_read {}")
	w.awaitCall("slow_read", 1)
	reload(`rules: [{tool: shop.write_note, action: allow}]
mcpServers:
  shop: {url: "{shop}", timeout: 90s}`, "reloaded the configuration")
	reload(`rules: [{tool: shop.write_note, action: permit}]`, "was not reloaded.*countersign.yaml:1: action must be")
	w.open()
	w.see(running, "Results: slow_read did")
	w.see(w.ask("call write_note {}"), "Results: write_note did")
}

func TestDeadAndHangingServersDoNotHoldUpTheRest(t *testing.T) {
	w := newWorld(t, setup{config: "mcpServers:\n  dead: {command: \"false\"}\n  hanging: {command: sleep, args: [\"600\"]}\n  shop: {url: \"{shop}\"}\n"})
	for i := range 5 {
		w.config += fmt.Sprintf("  more%d: {url: \"{shop}\"}\n", i)
	}
	started := time.Now()
	process := w.launch()
	w.must(w.chat.WaitConnected(w.ctx, 1))
	w.see(w.ask("call read_note {}"), "Results: read_note did")
	t.Logf("answered %s after the start", time.Since(started))
	address, err := process.WaitOutput(w.ctx, `(?s)address=(\S+)`)
	w.must(err)
	_, err = process.WaitOutput(w.ctx, "server=dead")
	w.must(err)
	response, err := http.Get("http://" + address[1] + "/readyz")
	w.must(err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		t.Errorf("/readyz says %s", body)
	}
}
