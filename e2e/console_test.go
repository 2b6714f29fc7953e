package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/countersign/countersign/internal/rig"
	"github.com/countersign/countersign/internal/testtools"
)

// browser is Chromium on a running console.
type browser struct {
	*world
	tab     context.Context
	process *rig.Process
	origin  string
}

// browse runs a command that prints a link, and opens that.
func (w *world) browse(args ...string) *browser {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(testtools.Program(w, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1200, 800))
	// A browser on a busy machine needs longer than a world allows, and must close before the test's context ends.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), 2*time.Minute)
	w.ctx = ctx
	w.Cleanup(cancel)
	w.writeConfig()
	process, err := rig.Start(ctx, w.dir, w.env, append([]string{binary}, args...)...)
	w.must(err)
	w.Cleanup(func() {
		if process.Kill(); strings.Contains(process.Output(), "DATA RACE") || strings.Contains(process.Output(), "level=ERROR") {
			w.Errorf("the console printed:\n%s", process.Output())
		}
	})
	link, err := process.WaitOutput(ctx, `(http://127.0.0.1:\d+)/\S*token=\w+\n`)
	w.must(err)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	w.Cleanup(closeBrowser)
	tab, closeTab := chromedp.NewContext(ctx)
	w.Cleanup(closeTab)
	b := &browser{w, tab, process, link[1]}
	b.do(chromedp.Navigate(strings.TrimSpace(link[0])))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.must(chromedp.Do(b.tab, steps...))
}

func (b *browser) evaluate(script string) string {
	b.Helper()
	result, err := chromedp.Run(b.tab, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	b.must(err)
	return result
}

func (b *browser) until(condition string) {
	b.Helper()
	if _, err := chromedp.Run(b.tab, chromedp.Poll[bool](condition, chromedp.WithPollingMutation())); err != nil {
		b.Fatalf("waiting for %s: %v\n%s", condition, err, b.evaluate("document.body.innerText"))
	}
}

func (b *browser) shows(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
	}
}

func labelled(label string) chromedp.Search {
	return chromedp.Search(fmt.Sprintf(`//*[self::a or self::button or self::summary][starts-with(., '%s')]`, label))
}

func (b *browser) press(label string) { b.Helper(); b.do(chromedp.Click(labelled(label))) }

// follow presses something that leads to another page.
func (b *browser) follow(label string) {
	b.Helper()
	_, err := chromedp.RunResponse(b.tab, chromedp.Click(labelled(label)))
	b.must(err)
}

func (b *browser) fill(selector, text string) {
	b.Helper()
	b.evaluate(fmt.Sprintf(`{ const input = document.querySelector(%q); input.focus(); input.value = %q }`, selector, text))
}

func (b *browser) say(text string) {
	b.Helper()
	b.fill("#composer textarea", text)
	// KeyEvent would also type a newline, whatever the page says.
	_, err := chromedp.Call(b.tab, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter"})
	b.must(err)
}

// faults finds what no page may have, at a phone's width.
const faults = `[
	window.hacked && "a script ran",
	document.querySelector("main img, main iframe, main script:not([src]), a[href^='javascript']") && "text became markup",
	document.body.innerText.includes("\u202e") && "text is reordered",
	document.documentElement.scrollWidth > 360 && "it scrolls sideways",
	performance.getEntriesByType("resource").some(r => !r.name.startsWith(location.origin)) && "it fetched from elsewhere",
	location.search.includes("token") && "the token stayed in the address",
	document.cookie && "scripts can read the cookie",
].filter(Boolean).join(", ")`

// inspect checks the page. With COUNTERSIGN_SCREENSHOTS set to a folder, it also leaves pictures there.
func (b *browser) inspect(name string, texts ...string) {
	b.Helper()
	b.shows(texts...)
	b.do(chromedp.EmulateViewport(360, 780))
	if found := b.evaluate(faults); found != "" {
		b.Errorf("%s: %s", name, found)
	}
	b.photograph(name+"-phone", "light")
	b.do(chromedp.EmulateViewport(1200, 800))
	b.photograph(name+"-dark", "dark")
	b.photograph(name+"-light", "light")
}

func (b *browser) photograph(name, scheme string) {
	if dir := os.Getenv("COUNTERSIGN_SCREENSHOTS"); dir != "" {
		_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		b.must(err)
		picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
		b.must(err)
		b.must(os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600))
	}
}

const (
	hostile      = "<img src=x onerror=hacked=1><script>hacked=1</script> [a](javascript:hacked=1) ![b](/assets/icon.svg) \u202eevil"
	hostileShown = `<img src=x onerror=hacked=1><script>hacked=1</script>`
	financeRule  = `
groups: {finance: ["{bo}", "{cy}"]}
rules:
  - {tool: shop.issue_refund, when: args.amount > 100, action: ask, approvers: [finance], quorum: 2}
`
)

func TestConsoleShowsWhatTheBotDid(t *testing.T) {
	w := newWorld(t, setup{config: financeRule})
	w.serve()
	paid := w.ask(`call issue_refund {"order":"1002","amount":450}`)
	w.click(paid, w.bo, w.card(paid, "Approve", "450"), "Approve")
	w.click(paid, w.cy, w.card(paid, "Approve", "1 of 2"), "Approve")
	w.see(paid, "Results:")
	inSlack := strings.NewReplacer("<", "&lt;", ">", "&gt;").Replace(hostile)
	waiting := w.ask(`call issue_refund {"order":"` + inSlack + strings.Repeat("w", 200) + `","amount":900}`)
	w.click(waiting, w.bo, w.card(waiting, "Approve", "900"), "Approve")
	w.card(waiting, "Approve", "1 of 2")
	w.settle(waiting)

	w.env = slices.DeleteFunc(w.env, func(variable string) bool { return strings.HasPrefix(variable, "OPENAI_") })
	b := w.browse("console", "--listen", "127.0.0.1:0")
	b.inspect("approvals", "shop.issue_refund", "1 of 2 from finance", hostileShown, `\u202eevil`)
	b.do(chromedp.KeyEvent(kb.Tab))
	if first := b.evaluate("document.activeElement.innerText"); first != "Skip to the content" {
		t.Errorf("the first Tab reaches %q", first)
	}
	b.follow("slack:")
	b.inspect("timeline-hostile", hostileShown, "waiting for approval, not run")
	b.follow("Threads")
	b.inspect("threads", "1 open", "<img")
	b.follow("call issue_refund {\"order\":\"1002")
	b.inspect("timeline", "by Bo", "by Cy", "succeeded", " out · ", "issue_refund did")

	b.follow("Audit")
	b.inspect("audit", "succeeded", hostileShown)
	b.fill("[name=user]", w.id(w.cy))
	b.follow("Filter")
	w.expectIn(b.evaluate(`document.querySelectorAll("tbody tr").length + " rows"`), "3 rows")
	w.expectIn(b.evaluate(`fetch(document.querySelector("a[href^='/audit.csv']").href).then(r => r.text()).then(csv => csv.trim().split("\n").length + " lines")`), "4 lines")

	// A replica writes its usage and its health a moment after the fact.
	for path, text := range map[string]string{"/usage": "by model", "/health": "healthy"} {
		b.evaluate(fmt.Sprintf(`(async () => { while (!(await (await fetch(%q)).text()).includes(%q)); return "" })()`, path, text))
	}
	b.follow("Usage")
	b.press("Show as a table")
	b.inspect("usage", "Tokens per day", "Nine in ten within", "Day\tTokens")
	b.follow("Health")
	b.inspect("health", "slack", "shop", "6 tools")
	b.follow("Chat")
	b.inspect("chat-no-model", "The chat cannot start", "OPENAI_API_KEY")
}

func TestConsoleChatDecidesOnlyItsOwnRequests(t *testing.T) {
	w := newWorld(t, setup{store: "redis", config: financeRule})
	w.serve()
	theirs := w.ask(`call write_note {"text":"theirs"}`)
	w.card(theirs, "Approve", "theirs")
	b := w.browse("console", "--listen", "127.0.0.1:0")
	b.follow("Chat")

	request := w.audit()[0]
	for _, path := range []string{"/chat/click", "/chat/submit"} {
		w.expectIn(b.evaluate(fmt.Sprintf(`fetch(%q, {method: "POST", body: new URLSearchParams({button: %q, id: "f0", value: "x"})}).then(r => r.text())`,
			path, "a"+string(request.Request)+string(request.Thread))), "not on a card of this chat")
	}
	w.expectEvents("requested")

	b.say(hostile)
	b.shows("You said: " + hostileShown)
	b.say(`call issue_refund {"amount":500}`)
	b.shows("Refused shop.issue_refund", "It needs 2 of finance", "Results:")
	b.say(`call issue_refund {"amount":40,"order":"` + hostile + `"}`)
	b.inspect("chat-hostile", "Approve shop.issue_refund?")
	b.press("Edit")
	b.shows("Edit the request")
	b.fill("dialog [name=value]", "200000")
	b.press("Request again")
	b.until(`document.querySelector(".problem").textContent != ""`)
	b.inspect("chat-dialog")
	b.fill("dialog [name=value]", "45")
	b.press("Request again")
	b.shows("A new request replaces it")
	b.do(chromedp.Focus(labelled("Approve")), chromedp.KeyEvent(kb.Enter))
	b.shows("Approved by Operator. Done.", "issue_refund did")
	if calls := w.tools.Calls("issue_refund"); len(calls) != 1 || !strings.HasPrefix(string(calls[0].Arguments), `{"amount":45,`) {
		t.Errorf("the calls are %+v", calls)
	}

	b.say(`call write_note {"text":"left open"}`)
	b.shows("Approve shop.write_note?")
	b.press("New chat")
	b.shows("Ask for something")
	b.say(`call write_note {"text":"left at the end"}`)
	b.shows("Approve shop.write_note?")
	w.must(b.process.Stop(syscall.SIGTERM))
	if waiting := w.output("approvals"); strings.Contains(waiting, "left") || !strings.Contains(waiting, "theirs") {
		t.Errorf("these still wait:\n%s", waiting)
	}
	w.expectCalls("write_note")
}

func TestDemoRunsInTheBrowser(t *testing.T) {
	w := newWorld(t, setup{})
	w.env = []string{"COUNTERSIGN_DATA_DIR=" + w.dir}
	b := w.browse("demo", "--web")
	b.inspect("demo-empty", "Ask for something")
	b.press("Refund $40")
	b.inspect("demo", "Approve demo.issue_refund?")
	b.press("Approve")
	b.inspect("demo-approved", "Approved by Operator. Done.")
	b.follow("Timeline")
	b.shows("by Operator")
	b.follow("Health")
	b.shows("This console's chat", "demo")
}

func TestConsoleRefusesToLeaveLoopback(t *testing.T) {
	w := newWorld(t, setup{})
	_, err := w.run("", "console", "--listen", "0.0.0.0:0")
	w.expectIn(fmt.Sprint(err), "only on loopback")
}
