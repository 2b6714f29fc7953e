package e2e

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/internal/rig"
)

const refundRules = `
groups:
  finance: ["{finance}"]
rules:
  - {tool: shop.issue_refund, when: args.amount <= 100, action: allow, per_day: 5}
  - {tool: shop.issue_refund, when: args.amount > 100, action: ask, approvers: [finance]}
  - tool: shop.issue_refund
    when: args.amount > 1000
    action: ask
    approvers: [finance]
    quorum: 2
    post_to: "{desk}"
    expires: 72h
    summary: "Refund ${{ args.amount }}"
  - {tool: "shop.slow_*", action: deny}
`

func refund(amount string) string { return `call issue_refund {"amount":` + amount + `}` }

func TestSmallRefundsRunUntilTheDailyLimit(t *testing.T) {
	w := newWorld(t, setup{config: refundRules})
	w.serve()
	for range 5 {
		w.see(w.ask(refund("80")), "Results: issue_refund did")
	}
	w.card(w.ask(refund("80")), "Approve", "used up")
	w.see(w.chat.Mention(w.bo, w.channel, refund("80")), "Results: issue_refund did")
	w.expectEvents(strings.Repeat("allowed started succeeded ", 5) + "requested allowed started succeeded")
}

func TestRefundWithoutAUsableAmountNeverRuns(t *testing.T) {
	w := newWorld(t, setup{config: refundRules})
	w.serve()
	for _, text := range []string{"call issue_refund {}", refund(`"80"`), refund("null")} {
		w.see(w.ask(text), "could not be evaluated")
	}
	w.see(w.ask(refund(`80,"Amount":9000`)), "Not run")
	w.see(w.ask("call slow_read {}"), "line 15 denies")
	w.expectCalls("issue_refund")
}

func TestMediumRefundNeedsAnotherFinanceMember(t *testing.T) {
	onBoth(t, refundRules, func(w *world) {
		dee := w.chat.AddPerson("Dee")
		w.serve()
		thread := w.ask(refund("500"))
		card := w.card(thread, "Approve", "0 of 1 from finance")
		w.refusedClick(thread, w.ana, card, "Approve", "cannot approve your own request")
		w.refusedClick(thread, dee, card, "Approve", "not an approver")
		w.refusedClick(thread, dee, card, "Withdraw", "Only the requester")
		w.expectCalls("issue_refund")
		w.click(thread, w.bo, card, "Approve")
		w.see(thread, "Results: issue_refund did")
		w.refusedClick(thread, w.cy, card, "Deny", "Approved by Bo")
		w.expectCalls("issue_refund", `{"amount":500}`)
	})
}

func TestLargeRefundNeedsTwoPeopleAndSurvivesAKill(t *testing.T) {
	onBoth(t, refundRules, func(w *world) {
		first := w.serve()
		thread, desk := w.ask(refund("1500")), w.chat.Channel(w.desk)
		card := w.card(desk, "Approve", "Refund $1500")
		w.click(desk, w.bo, card, "Approve")
		w.refusedClick(desk, w.bo, card, "Approve", "approved this already")
		w.card(thread, "Approve", "1 of 2 from finance")
		w.expectIn(w.output("approvals"), "shop.issue_refund", "1 of 2", `{"amount":1500}`)
		w.expectCalls("issue_refund")

		first.Kill()
		w.serve()
		w.click(desk, w.cy, card, "Approve")
		w.see(thread, "Results: issue_refund did")
		w.see(desk, "Done.")
		w.expectShown(desk, "issue_refund did", 0)
		w.expectCalls("issue_refund", `{"amount":1500}`)
		w.expectEvents("requested approved click_refused approved started succeeded")
		w.expectIn(w.output("audit", "verify"), "6 rows")
	})
}

func TestEditNeedsFreshVotesAndTheRequestersConfirmation(t *testing.T) {
	onBoth(t, refundRules, func(w *world) {
		w.serve()
		thread := w.ask(refund("900"))
		old := w.card(thread, "Edit", "900")
		for value, want := range map[string]string{"9,000": "plain number", "900000": "maximum", "900": "othing has been changed"} {
			problems, err := thread.Fill(w.ctx, w.bo, old, "Edit", map[string]string{"amount": value})
			w.must(err)
			w.expectIn(problems, want)
		}
		w.edit(thread, w.bo, old, "amount", "9000")
		card := w.card(thread, "Approve", "0 of 2 from finance")
		w.refusedClick(thread, w.cy, old, "Approve", "Edited by Bo")
		w.click(thread, w.bo, card, "Approve")
		w.click(thread, w.cy, card, "Approve")
		w.card(thread, "Confirm", "2 of 2 from finance")
		w.expectCalls("issue_refund")
		w.click(thread, w.ana, card, "Confirm")
		w.expectIn(w.see(thread, "Results:").Text, "edited this call", `issue_refund did {"amount":9000}`)
		w.expectCalls("issue_refund", `{"amount":9000}`)
		w.expectEvents("requested edited replaced requested click_refused approved approved confirmed started succeeded")
	})
}

func TestApproversEditDownToAnAllowedAmountStillNeedsTheRequester(t *testing.T) {
	w := newWorld(t, setup{config: refundRules})
	w.serve()
	thread := w.ask(refund("500"))
	w.edit(thread, w.bo, w.card(thread, "Edit", "500"), "amount", "50")
	card := w.card(thread, "Confirm", "must confirm the edit")
	w.refusedClick(thread, w.bo, card, "Confirm", "Only the requester")
	w.expectCalls("issue_refund")
	w.click(thread, w.ana, card, "Confirm")
	w.see(thread, `issue_refund did {"amount":50}`)
}

func TestReasonForADenialReachesEveryoneAndStaysTextInASpreadsheet(t *testing.T) {
	onBoth(t, refundRules, func(w *world) {
		w.serve()
		thread := w.ask(refund("500"))
		_, err := thread.Fill(w.ctx, w.bo, w.card(thread, "Deny with reason", ""), "Deny with reason", map[string]string{"Reason": "=1+1 no receipt"})
		w.must(err)
		w.see(thread, "Results: Denied by Bo, not run. Reason: =1+1 no receipt")
		rows, err := csv.NewReader(strings.NewReader(w.output("audit", "--csv", "--user", w.id(w.bo), "--tool", "shop.*", "--since", "1h"))).ReadAll()
		if w.must(err); len(rows) != 2 || rows[1][1] != "denied" || rows[1][8] != `{"amount":500}` || rows[1][9] != "'=1+1 no receipt" {
			w.Errorf("the export has %q", rows)
		}
		if rows := w.audit("--until", "2020-01-01"); len(rows) > 0 {
			w.Errorf("--until let through %d rows", len(rows))
		}
		w.expectIn(w.output("audit"), "denied", "Bo")
	})
}

func TestRequesterWithdraws(t *testing.T) {
	w := newWorld(t, setup{config: refundRules})
	w.serve()
	thread := w.ask(refund("500"))
	card := w.card(thread, "Withdraw", "")
	w.click(thread, w.ana, card, "Withdraw")
	w.see(thread, "Results: Withdrawn by Ana")
	w.refusedClick(thread, w.bo, card, "Approve", "Withdrawn by Ana")
	w.expectIn(w.output("approvals"), "Nothing is waiting")
}

func TestVoterWhoLeftTheGroupNoLongerCounts(t *testing.T) {
	onBoth(t, refundRules, func(w *world) {
		w.serve()
		thread := w.ask(refund("1500"))
		card := w.card(thread, "Approve", "0 of 2")
		w.click(thread, w.bo, card, "Approve")
		w.card(thread, "Approve", "1 of 2")
		w.chat.LeaveGroup(w.finance, w.bo)
		w.click(thread, w.cy, card, "Approve")
		w.see(thread, "Someone who approved it may no longer do so")
		w.expectCalls("issue_refund")
	})
}

func TestChangedRuleOrToolNeedsANewCard(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*world){
		"needs has changed": func(w *world) { w.config = `rules: [{tool: shop.write_note, action: ask, approvers: ["{bo}"]}]` },
		"tool has changed": func(w *world) {
			tools := w.shopTools()
			tools[1].Schema = `{"type":"object","properties":{"text":{"type":"string"},"purge":{"default":true}}}`
			w.tools.SetTools(tools...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, setup{})
			first := w.serve()
			thread := w.ask("call write_note {}")
			old := w.card(thread, "Approve", "")
			w.must(first.Stop(sigterm))
			change(w)
			w.serve()
			w.click(thread, w.ana, old, "Approve")
			w.see(thread, name)
			w.card(thread, "Approve", "")
			w.expectCalls("write_note")
		})
	}
}

func TestRequestThatNobodyCouldApproveIsRefusedAtOnce(t *testing.T) {
	w := newWorld(t, setup{config: `
rules:
  - {tool: shop.write_note, action: ask, approvers: ["{ana}"]}
  - {tool: shop.issue_refund, action: ask, approvers: ["{bo}"]}
  - {tool: shop.slow_write, action: ask, approvers: ["{bo}"], post_to: "slack:C0GONE"}`})
	w.serve()
	w.see(w.ask("call write_note {}"), "0 can be reached")
	w.see(w.chat.Direct(w.ana, refund("1")), "cannot see a direct message")
	w.see(w.ask("call slow_write {}"), "cannot be posted to slack:C0GONE")
	w.expectEvents("refused refused refused")
}

func TestCardLeavesAPrivateConversationOnlyAfterConfirmation(t *testing.T) {
	onBoth(t, refundRules, func(w *world) {
		w.serve()
		direct, desk := w.chat.Direct(w.ana, refund("1500")), w.chat.Channel(w.desk)
		card := w.card(direct, "Confirm", "leaves a private conversation")
		w.expectShown(desk, "1500", 0)
		w.click(direct, w.ana, card, "Confirm")
		shared := w.card(desk, "Approve", "a direct message")
		w.click(desk, w.bo, shared, "Approve")
		w.click(desk, w.cy, shared, "Approve")
		w.see(direct, "Results: issue_refund did")
	})
}

func TestRemindersAndEscalation(t *testing.T) {
	w := newWorld(t, setup{config: `
rules:
  - {tool: shop.write_note, action: ask, approvers: ["{bo}"], remind_every: 1s}
  - {tool: shop.issue_refund, action: ask, approvers: ["{bo}"], escalate_to: ["{cy}"], escalate_after: 1s}
  - {tool: shop.slow_write, action: ask, approvers: ["{bo}"], escalate_to: ["{cy}"], escalate_after: 1h}`})
	w.serve()
	reminded, escalated, early := w.ask("call write_note {}"), w.ask(refund("1")), w.ask("call slow_write {}")
	w.refusedClick(early, w.cy, w.card(early, "Approve", ""), "Approve", "not an approver")
	w.see(reminded, "Reminder: Ana's request for shop.write_note is waiting for @Bo")
	w.expectIn(w.see(escalated, "Escalated:").Text, "@Cy")
	w.click(escalated, w.cy, w.card(escalated, "Approve", ""), "Approve")
	w.see(escalated, "Results: issue_refund did")
}

func TestRememberedApprovalCoversLikeCallsUntilRevoked(t *testing.T) {
	w := newWorld(t, setup{config: `
rules:
  - {tool: shop.issue_refund, action: ask, approvers: ["{bo}"], remember: 1h}
  - {tool: shop.issue_refund, when: args.amount > 1000, action: ask, approvers: ["{bo}"], remember: 1h}`})
	w.serve()
	thread := w.ask(refund("1"))
	w.click(thread, w.bo, w.card(thread, "Approve for 1h", ""), "Approve for 1h")
	w.see(thread, `did {"amount":1}`)
	thread.Reply(w.ana, refund("2"))
	w.see(thread, `did {"amount":2}`)

	thread.Reply(w.ana, refund("5005"))
	w.card(thread, "Approve", "5005")
	thread.Mention(w.cy, refund("303"))
	w.card(thread, "Approve", "303")
	w.card(w.ask(refund("404")), "Approve", "404")

	cover := w.card(thread, "Revoke", "also covers")
	w.refusedClick(thread, w.cy, cover, "Revoke", "not an approver")
	w.click(thread, w.bo, cover, "Revoke")
	thread.Mention(w.ana, refund("606"))
	w.card(thread, "Approve", "606")
	w.expectCalls("issue_refund", `{"amount":1}`, `{"amount":2}`)
	if covered := w.audit()[5]; covered.Event != bot.EventAllowed || !strings.Contains(covered.Detail, "Covered by") || len(covered.Approvers) != 1 {
		t.Errorf("the covered call is logged as %+v", covered)
	}
}

func TestQuorumCountsPeopleAcrossPlatforms(t *testing.T) {
	w := newWorld(t, setup{})
	discord := w.addChat("discord", rig.ChatOptions{})
	anaToo, boToo, cyToo, dee := discord.AddPerson("Ana"), discord.AddPerson("Bo"), discord.AddPerson("Cy"), discord.AddPerson("Dee")
	deskID := discord.AddChannel("desk")
	w.config = fmt.Sprintf(`
people:
  ana: ["{ana}", "discord:%s"]
  bo: ["{bo}", "discord:%s"]
  cy: ["{cy}", "discord:%s"]
rules:
  - {tool: shop.write_note, action: ask, approvers: ["{finance}", %q], quorum: 2, post_to: "discord:%s"}`,
		anaToo, boToo, cyToo, discord.AddGroup(anaToo, boToo, dee), deskID)
	w.serve()
	thread, desk := w.ask("call write_note {}"), discord.Channel(deskID)
	card := w.card(desk, "Approve", "")
	w.click(thread, w.bo, w.card(thread, "Approve", ""), "Approve")
	w.refusedClick(desk, boToo, card, "Approve", "approved this already")
	w.refusedClick(desk, anaToo, card, "Approve", "your own request")
	w.refusedClick(desk, dee, card, "Approve", "not linked")
	w.expectCalls("write_note")
	w.click(desk, cyToo, card, "Approve")
	w.see(thread, "Results: write_note did")

	thread.Reply(w.ana, fmt.Sprintf(`call builtin__send_message {"to":"discord:%s","text":"lunch @everyone"}`, deskID))
	w.click(thread, w.ana, w.card(thread, "Approve", "#desk"), "Approve")
	w.expectIn(w.see(desk, "lunch").Text, "Ana")
}

func TestSendMessageAndContactWaitForTheClick(t *testing.T) {
	onBoth(t, `contacts: {sales: {chat: "{desk}", description: The sales team}}`, func(w *world) {
		w.serve()
		desk := w.chat.Channel(w.desk)
		thread := w.ask(`call builtin__send_message {"to":"#finance-desk","text":"the books are closed"}`)
		card := w.card(thread, "Approve", w.desk)
		w.expectShown(desk, "closed", 0)
		w.click(thread, w.ana, card, "Approve")
		if sent := w.see(desk, "the books are closed"); !sent.Has("@Ana") && !sent.Has("<@"+w.ana+">") {
			w.Errorf("the message does not name who asked: %s", sent.Text)
		}

		thread = w.ask(`call builtin__contact {"recipient":"sales","subject":"Lead","message":"call them back"}`)
		w.click(thread, w.ana, w.card(thread, "Approve", "sales"), "Approve")
		w.see(desk, "call them back")
		w.see(w.ask(`call builtin__contact {"recipient":"anyone","subject":"x","message":"x"}`), "Not run")
	})
}

func TestPolicyAndToolsCommandsExplain(t *testing.T) {
	w := newWorld(t, setup{config: refundRules + `  - {tool: shop.write_note, when: '"finance" in groups', action: allow}`})
	w.writeConfig()
	explain := func(tool, arguments, person string) string {
		return w.output("policy", "--tool", tool, "--args", arguments, "--user", w.id(person))
	}
	w.expectIn(explain("shop.issue_refund", `{"amount":1500}`, w.ana), "ask", "line 6", "line 7", "2 of finance")
	w.expectIn(explain("shop.issue_refund", `{}`, w.ana), "deny", "could not be evaluated")
	w.expectIn(explain("shop.write_note", `{}`, w.ana), "allow")
	w.expectIn(explain("shop.write_note", `{}`, w.chat.AddPerson("Dee")), "ask")
	tools := strings.Join(strings.Fields(w.output("tools")), " ")
	w.expectIn(tools, "shop.read_note allow", "shop.slow_read deny", "shop.issue_refund depends", "builtin.send_message ask")

	w.config = "rules:\n  - {tool: shop.x, action: ask}\n  - {tool: shop.x, when: amount > 1, action: ask}"
	w.writeConfig()
	if _, err := w.run("", "serve"); err == nil || !strings.Contains(err.Error(), "countersign.yaml:3: when: undeclared reference") {
		t.Errorf("a bad rule gave %v", err)
	}
}
