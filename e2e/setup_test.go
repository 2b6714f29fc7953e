package e2e

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/doctor"
	"github.com/countersign/countersign/internal/rig"
)

// newNewcomer is a world whose model checks its key and name, and passes the test of calling a tool.
func newNewcomer(t *testing.T, s setup) *world {
	w := newWorld(t, s)
	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		switch key := request.Header.Get("Authorization"); {
		case key != "Bearer "+apiKey:
			return openaitest.Error(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: "+key)
		case request.Model == "chatty":
			return openaitest.Reply{Text: "Pong!"}
		case request.Model != "fake":
			return openaitest.Error(http.StatusNotFound, "model_not_found", "The model does not exist")
		case slices.Contains(request.ToolNames(), "doctor__ping"):
			return openaitest.Reply{Calls: []openaitest.Call{{Name: "doctor__ping", Arguments: `{"word":"hello"}`}}}
		case len(request.Tools) == 0:
			return openaitest.Reply{Text: "Hello, team."}
		}
		return w.obey(request)
	})
	w.setEnv("HOME=" + t.TempDir())
	return w
}

// setEnv relies on the last value of a variable being the one that counts.
func (w *world) setEnv(assignments ...string) { w.env = append(w.env, assignments...) }

func (w *world) unsetEnv(suffixes ...string) {
	w.env = slices.DeleteFunc(w.env, func(assignment string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.Contains(assignment, suffix+"=") })
	})
}

func (w *world) putFile(name, text string) {
	path := filepath.Join(w.dir, name)
	w.must(os.MkdirAll(filepath.Dir(path), 0o700))
	w.must(os.WriteFile(path, []byte(text), 0o600))
}

func (w *world) fileText(name string) string {
	w.Helper()
	data, err := os.ReadFile(filepath.Join(w.dir, name))
	w.must(err)
	return string(data)
}

func (w *world) expectNoSecret(text string) {
	w.Helper()
	for _, secret := range []string{apiKey, slacktest.BotToken, slacktest.AppToken, discordtest.BotToken, "wrong-secret"} {
		if strings.Contains(text, secret) {
			w.Errorf("%s is in:\n%s", secret, text)
		}
	}
}

// serveAsWritten starts the bot as a new shell would, with nothing but the files that init wrote.
func (w *world) serveAsWritten() {
	w.Helper()
	c, err := config.Load(filepath.Join(w.dir, config.DefaultPath), true, func(string) (string, bool) { return "", false })
	w.must(err)
	chatURL := map[string]string{"slack": c.Slack.APIURL, "discord": c.Discord.APIURL}[w.chat.Name()]
	if c.Model.BaseURL != w.model.URL || !strings.HasPrefix(chatURL, "http://127.0.0.1:") {
		w.Fatalf("init did not keep the fakes' addresses: %s, %s", c.Model.BaseURL, chatURL)
	}
	w.env = []string{"COUNTERSIGN_LISTEN=127.0.0.1:0", "GORACE=atexit_sleep_ms=0"}
	w.output("doctor")
	process, err := rig.Start(context.WithoutCancel(w.ctx), w.dir, w.env, binary, "serve")
	w.must(err)
	w.Cleanup(process.Kill)
	_, err = process.WaitOutput(w.ctx, `msg=ready`)
	w.must(err)
}

func TestInitThenServeGivesAnAnswerAndAnApproval(t *testing.T) {
	t.Parallel()
	for platform, c := range map[string]struct{ answers, shown []string }{
		"slack": {
			[]string{"teams", "slack", slacktest.AppToken, "xoxb-wrong-secret", slacktest.BotToken, "xapp-wrong-secret", slacktest.AppToken},
			[]string{"must be slack, discord or both", "apps?new_app=1&manifest_json=", "is an app-level token", "refused the bot token", "refused the app token"},
		},
		"discord": {
			[]string{"discord", "wrong-secret", discordtest.BotToken, "y"},
			[]string{"token was refused", "oauth2/authorize?client_id=" + discordtest.AppID, "May the members of Home"},
		},
	} {
		t.Run(platform, func(t *testing.T) {
			w := newNewcomer(t, setup{platform: platform})
			w.unsetEnv("TOKEN", "GUILDS", "API_KEY", "MODEL")
			w.putFile(".vscode/mcp.json", `{"servers": {"shop": {"url": "`+w.tools.URL+`"}}}`)
			answers := append(c.answers, "", "sk-wrong-secret", "fake", "", apiKey, "", "missing.json", "1")
			output, err := w.run(strings.Join(answers, "\n")+"\n", "init")
			w.expectIn(output, append(c.shown, "did not accept the API key", "missing.json: no such file", "fake says: Hello, team.")...)
			w.must(err)
			asking, running, _ := strings.Cut(output, "run at once")
			w.expectIn(asking, "shop.issue_refund")
			w.expectIn(running, "shop.read_note")

			written := w.fileText(config.DefaultPath)
			w.expectNoSecret(output + written)
			info, err := os.Stat(filepath.Join(w.dir, ".env"))
			w.must(err)
			if info.Mode().Perm() != 0o600 || !strings.HasPrefix(written, "# yaml-language-server: $schema=countersign.schema.json\n") ||
				w.fileText("countersign.schema.json") != w.output("init", "--schema") {
				t.Errorf(".env has the mode %v, or the schema is not in place:\n%s", info.Mode(), written)
			}

			w.serveAsWritten()
			w.see(w.ask("hello"), "You said: hello")
			thread := w.ask(`call write_note {"text":"first"}`)
			w.click(thread, w.ana, w.card(thread, "Approve", "first"), "Approve")
			w.see(thread, "write_note did")
		})
	}
}

func TestInitRunsFromAScriptAndReplacesNothingUnasked(t *testing.T) {
	w := newNewcomer(t, setup{})
	w.putFile(config.DefaultPath, "# mine\n")
	if _, err := w.run("y\n", "init", "--no-input"); err == nil || !strings.Contains(err.Error(), "--force") || w.fileText(config.DefaultPath) != "# mine\n" {
		t.Fatalf("an existing file was not kept: %v", err)
	}
	w.setEnv("OPENAI_MODEL=")
	w.expectIn(w.output("init", "--no-input", "--force", "--platform", "slack", "--model", "fake"), "builtin.send_message")

	w.serveAsWritten()
	thread := w.ask(`call builtin__send_message {"to":"` + w.desk + `","text":"good morning"}`)
	w.click(thread, w.ana, w.card(thread, "Approve", "good morning"), "Approve")
	w.see(w.chat.Channel(w.desk), "good morning")
}

func TestInitFromAScriptFailsOnWhatIsWrong(t *testing.T) {
	w := newNewcomer(t, setup{})
	w.chat.(*rig.Slack).RevokeScopes("chat:write")
	output, err := w.run("", "init", "--no-input")
	w.expectIn(output, "chat:write is missing")
	if _, statErr := os.Stat(filepath.Join(w.dir, config.DefaultPath)); err == nil || statErr == nil {
		t.Errorf("init went on: %v", err)
	}
}

// startInit gives init some answers, and returns once it shows a prompt.
func (w *world) startInit(prompt, answers string) (*exec.Cmd, io.Closer) {
	command := exec.CommandContext(w.ctx, binary, "init", "--platform", w.chat.Name())
	command.Dir, command.Env = w.dir, rig.CleanEnv(w.env...)
	in, err := command.StdinPipe()
	w.must(err)
	out, err := command.StdoutPipe()
	w.must(err)
	w.must(command.Start())
	_, err = io.WriteString(in, answers)
	w.must(err)
	for shown, piece := "", make([]byte, 4096); !strings.Contains(shown, prompt); {
		n, err := out.Read(piece)
		w.must(err)
		shown += string(piece[:n])
	}
	return command, in
}

func TestInitWaitsForANewDiscordBotToBeInvited(t *testing.T) {
	w := newNewcomer(t, setup{platform: "discord"})
	w.unsetEnv("GUILDS")
	discord := w.chat.(*rig.Discord)
	discord.KickBot(discordtest.GuildID)
	command, in := w.startInit("Press Enter once", "")
	guild := discord.AddGuild()
	w.must(in.Close())
	w.must(command.Wait())
	w.expectIn(w.fileText(".env"), "DISCORD_GUILDS='"+guild+"'")
}

func TestInterruptedInitGoesOnWhereItStopped(t *testing.T) {
	w := newNewcomer(t, setup{})
	w.unsetEnv("TOKEN")
	command, _ := w.startInit("App token,", slacktest.BotToken+"\n")
	w.must(command.Process.Signal(os.Interrupt))
	err := command.Wait()
	if files, _ := os.ReadDir(w.dir); err == nil || len(files) != 1 {
		t.Errorf("it ended with %v, and left %v", err, files)
	}

	output, err := w.run(slacktest.AppToken+"\n", "init", "--platform", "slack")
	w.must(err)
	if strings.Contains(output, "Bot token") || strings.Contains(output, "manifest_json") {
		t.Errorf("it started again:\n%s", output)
	}
}

// examine runs doctor, and checks what holds for each of its reports.
func (w *world) examine(args ...string) (findings []doctor.Finding) {
	w.Helper()
	w.writeConfig()
	output, err := w.run("", append([]string{"doctor", "--json"}, args...)...)
	for line := range strings.Lines(output) {
		var finding doctor.Finding
		w.must(json.Unmarshal([]byte(line), &finding))
		findings = append(findings, finding)
	}
	for _, finding := range doctor.Having(findings, doctor.Failed, doctor.Warning) {
		if finding.Fix == "" {
			w.Errorf("%+v has no fix", finding)
		}
	}
	if failed := doctor.Having(findings, doctor.Failed); len(findings) == 0 || (len(failed) > 0) != (err != nil) {
		w.Errorf("doctor ended with %v after:\n%s", err, output)
	}
	w.expectNoSecret(output)
	return findings
}

func TestDoctorPassesAHealthyBotAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	for _, platform := range []string{"slack", "discord"} {
		t.Run(platform, func(t *testing.T) {
			w := newNewcomer(t, setup{platform: platform, config: `
groups: {finance: ["{finance}"]}
rules: [{tool: shop.issue_refund, action: ask, approvers: [finance], quorum: 2, post_to: "{desk}"}]`})
			findings := w.examine()
			report := doctor.Text(findings...)
			w.expectIn(report, "SQLite", "calls tools", "signed in", "6 tools", "each matches a tool", "needs 2 of finance", "#finance-desk")
			files, _ := os.ReadDir(w.dir)
			if len(doctor.Having(findings, doctor.OK)) != len(findings) || len(files) != 1 || len(w.messages(w.chat.Channel(w.desk))) > 0 {
				t.Errorf("it left %v, after:\n%s", files, report)
			}
			for _, tool := range w.shopTools() {
				w.expectCalls(tool.Name)
			}
		})
	}
}

func TestDoctorNamesEachCommonMistake(t *testing.T) {
	t.Parallel()
	env := func(assignments ...string) func(*world) { return func(w *world) { w.setEnv(assignments...) } }
	redis := func(args ...string) func(*world) {
		return func(w *world) { w.setEnv("REDIS_URL=" + redistest.Start(w.T, args...).URL) }
	}
	onSlack := func(change func(*world, *rig.Slack)) func(*world) {
		return func(w *world) { change(w, w.chat.(*rig.Slack)) }
	}
	onDiscord := func(change func(*rig.Discord)) func(*world) { return func(w *world) { change(w.chat.(*rig.Discord)) } }
	ask := func(settings string) string {
		return "rules: [{tool: shop.issue_refund, action: ask, " + settings + "}]"
	}
	for name, c := range map[string]struct {
		platform, config string
		make             func(*world)
		// cause and fix are in the one failure, or in the one warning.
		cause, fix string
		warning    bool
	}{
		"swapped tokens": {make: env("SLACK_BOT_TOKEN="+slacktest.AppToken, "SLACK_APP_TOKEN="+slacktest.BotToken), cause: "tokens are swapped", fix: "init"},
		"bad bot token":  {make: env("SLACK_BOT_TOKEN=xoxb-wrong-secret"), cause: "refused the bot token", fix: "init"},
		"bad app token":  {make: env("SLACK_APP_TOKEN=xapp-wrong-secret"), cause: "refused the app token", fix: "init"},
		"no app token":   {make: env("SLACK_APP_TOKEN="), cause: "set SLACK_APP_TOKEN", fix: "init"},
		"missing scope":  {make: onSlack(func(_ *world, s *rig.Slack) { s.RevokeScopes("chat:write") }), cause: "chat:write is missing", fix: "reinstall"},
		"missing lesser scope": {
			make: onSlack(func(_ *world, s *rig.Slack) { s.RevokeScopes("files:read") }), cause: "read attachments", fix: "reinstall", warning: true,
		},

		"bad Discord token": {platform: "discord", make: env("DISCORD_BOT_TOKEN=wrong-secret"), cause: "token was refused", fix: "init"},
		"missing intent": {
			platform: "discord", make: onDiscord(func(d *rig.Discord) { d.SetMessageContent(false) }), cause: "Message Content intent", fix: "Developer Portal",
		},
		"interactions endpoint": {
			platform: "discord", make: onDiscord(func(d *rig.Discord) { d.SetInteractionsEndpoint("https://bot.example.com") }), cause: "no click", fix: "Clear it",
		},
		"missing permission": {
			platform: "discord", make: onDiscord(func(d *rig.Discord) { d.Revoke(discordtest.GuildID, discordtest.EmbedLinks) }),
			cause: "lacks Embed Links", fix: "oauth2/authorize",
		},
		"not invited": {platform: "discord", make: env("DISCORD_GUILDS=42"), cause: "not in the server 42", fix: "oauth2/authorize"},

		"wrong model name":       {make: env("OPENAI_MODEL=gpt-55"), cause: "gpt-55", fix: "model.name"},
		"wrong fallback name":    {config: "model: {fallback: {name: gpt-55}}", cause: "gpt-55", fix: "no model named"},
		"bad key":                {make: env("OPENAI_API_KEY=sk-wrong-secret"), cause: "401", fix: "API key"},
		"model without tools":    {make: env("OPENAI_MODEL=chatty"), cause: "did not call a tool", fix: "can call tools"},
		"base URL without v1":    {make: func(w *world) { w.setEnv("OPENAI_BASE_URL=" + strings.TrimSuffix(w.model.URL, "/v1")) }, cause: "404", fix: "/v1"},
		"npx not installed":      {config: "mcpServers: {files: {command: npx}}", make: env("PATH=/nowhere"), cause: "npx", fix: "Install Node.js"},
		"MCP server down":        {config: ask("quorum: 1"), make: func(w *world) { w.tools.Close() }, cause: "refused", fix: "Start the server"},
		"evicting Redis":         {make: redis("--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"), cause: "noeviction", fix: "Redis's settings"},
		"Redis persists nothing": {make: redis(), cause: "appendonly yes", fix: "Redis's settings", warning: true},
		"Redis down": {make: func(w *world) {
			server := redistest.Start(w.T)
			server.Stop()
			w.setEnv("REDIS_URL=redis://:wrong-secret@" + server.Addr)
		}, cause: "refused", fix: "Start Redis"},
		"data folder is a file": {make: func(w *world) { w.putFile("data", "") }, cause: "not a directory", fix: "data_dir"},

		"misspelled key":       {config: "instrucions: hi", cause: "did you mean instructions", fix: "countersign.yaml"},
		"undefined group":      {config: ask("approvers: [finanse]"), cause: `"finanse" is not under groups`, fix: "countersign.yaml"},
		"unknown user group":   {config: ask(`approvers: ["slack:S0GONE", "{bo}"]`), cause: "slack:S0GONE was not found", fix: "Copy the id"},
		"unknown role":         {platform: "discord", config: ask(`approvers: ["discord:role:42", "{bo}"]`), cause: "not a role", fix: "Copy the id"},
		"unknown approver":     {config: ask(`approvers: ["slack:U0GONE", "{bo}"]`), cause: "slack:U0GONE is unknown", fix: "id again"},
		"unknown channel":      {config: ask(`post_to: "slack:C0GONE"`), cause: "slack:C0GONE", fix: "channel's id"},
		"misspelled tool":      {config: "rules: [{tool: shop.isue_refund, action: deny}]", cause: "matches no tool", fix: "nearest are shop.issue_refund"},
		"quorum beyond group":  {config: ask(`approvers: ["{finance}"], quorum: 4`), cause: "only 3 can approve", fix: "lower quorum"},
		"one person, two ids":  {config: "people: {bo: [\"{bo}\", \"{cy}\"]}\n" + ask(`approvers: ["{bo}", "{cy}"], quorum: 2`), cause: "only 1 can", fix: "approvers"},
		"approver is shut out": {config: "access: {deny: [\"{bo}\"]}\n" + ask(`approvers: ["{bo}"]`), cause: "only 0 can", fix: "approvers"},
		"approver has left": {
			config: ask(`approvers: ["{finance}"], quorum: 3`), make: onSlack(func(w *world, s *rig.Slack) { s.Deactivate(w.cy) }), cause: "only 2 can", fix: "approvers",
		},
		"bot not in channel": {
			config: ask(`post_to: "{desk}"`), make: onSlack(func(w *world, s *rig.Slack) { s.RemoveBot(w.desk) }), cause: "not in the channel", fix: "let the bot",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newNewcomer(t, setup{platform: c.platform, config: c.config})
			if c.make != nil {
				c.make(w)
			}
			findings := w.examine()
			wrong := doctor.Having(findings, doctor.Failed, doctor.Warning)
			if len(wrong) != 1 || (wrong[0].Status == doctor.Warning) != c.warning {
				t.Fatalf("want just one finding about %q:\n%s", c.cause, doctor.Text(findings...))
			}
			w.expectIn(wrong[0].Detail, c.cause)
			w.expectIn(wrong[0].Fix, c.fix)
		})
	}
}

func TestDoctorGoesOnPastFailuresAndSilence(t *testing.T) {
	w := newNewcomer(t, setup{config: "rules: [{tool: shop.gone, action: deny}]"})
	w.useModel(func(*openaitest.Request) openaitest.Reply { return openaitest.Reply{End: openaitest.Stall} })
	w.chat.(*rig.Slack).Inject(slacktest.Fault{Hold: true}, "auth.test")
	w.expectIn(doctor.Text(doctor.Having(w.examine("--timeout", "4s"), doctor.Failed)...), "fake: no answer within 4s", "slack.api_url", "shop.gone matches no tool")
}
