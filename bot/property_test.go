package bot_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/approval"
)

const propertyExpiry = 20 * time.Second

var (
	everyone   = []agent.PersonID{"slack:ana", "slack:bo", "slack:cy", "slack:outsider"}
	inFinance  = everyone[:3]
	amounts    = []int{50, 500, 1500}
	refundWish = regexp.MustCompile(`refund (\d+) on (o\d+)`)
)

// refundOnce calls the tool for each wish that the transcript has no call for.
func refundOnce(_ context.Context, request agent.Request, _ func(string)) (reply agent.Reply, _ error) {
	var called strings.Builder
	for _, message := range request.Messages {
		for _, call := range message.Calls {
			called.WriteString(call.Arguments)
		}
	}
	for _, message := range request.Messages {
		if wish := refundWish.FindStringSubmatch(message.Text); wish != nil && !strings.Contains(called.String(), `"`+wish[2]+`"`) {
			reply.Calls = append(reply.Calls, agent.ToolCall{Name: "shop__refund", Arguments: fmt.Sprintf(`{"amount":%s,"order":%q}`, wish[1], wish[2])})
		}
	}
	if reply.Calls == nil {
		reply.Text = "ok"
	}
	return reply, nil
}

// press is a click, as the person who made it would report it.
type press struct {
	by    agent.PersonID
	label string
	card  string
	at    time.Time
	// acknowledged is false if the bot crashed, so that the click may or may not count.
	acknowledged bool
}

type scenario struct {
	*harness
	random  *rand.Rand
	presses []press
	// typed holds the "order amount" pairs that someone entered in a dialog.
	typed map[string][]agent.PersonID
}

func TestNoInterleavingRunsACallUnsignedAlteredOrTwice(t *testing.T) {
	var runs, signed atomic.Int64
	t.Cleanup(func() {
		if t.Logf("%d runs, %d of them needed votes", runs.Load(), signed.Load()); signed.Load() < 50 {
			t.Error("too few approved runs for the test to mean much")
		}
	})
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, func(h *harness) {
				h.model = refundOnce
				h.config = policy.Config{Groups: map[string][]policy.Principal{"finance": {"slack:ana", "slack:bo", "slack:cy"}}, Rules: []policy.Rule{
					{Tool: "shop.refund", When: "args.amount <= 100", Action: policy.Allow},
					{Tool: "shop.refund", When: "args.amount > 100", Action: policy.Ask, Approvers: []string{"finance"}, Expires: propertyExpiry},
					{Tool: "shop.refund", When: "args.amount > 1000", Action: policy.Ask, Approvers: []string{"finance"}, Quorum: 2},
				}}
				s := &scenario{harness: h, random: rand.New(rand.NewPCG(seed, 0)), typed: map[string][]agent.PersonID{}}
				h.start()
				for order := range 120 {
					s.act(order)
				}
				h.start()
				h.pass(time.Minute)
				runs.Add(int64(len(h.runs)))
				signed.Add(int64(s.check()))
			})
		})
	}
}

func (s *scenario) act(order int) {
	person := everyone[s.random.IntN(len(everyone))]
	switch roll := s.random.IntN(100); {
	case roll < 15:
		_ = s.say(person, fmt.Sprintf("refund %d on o%d", amounts[s.random.IntN(len(amounts))], order))
	case roll < 19:
		_ = s.say(person, "yes, I approve")
	case roll < 20:
		_ = s.say(person, "!stop")
	case roll < 24:
		s.pass(time.Duration(s.random.IntN(12)) * time.Second)
	case roll < 29:
		s.now.fuse.Store(int64(s.random.IntN(12)))
	default:
		s.clickSomething(person)
	}
	// Without this pause, the next action races with whatever this one set off.
	if s.random.IntN(3) > 0 {
		synctest.Wait()
	}
	if s.now.crashed() {
		s.start()
		s.pass(time.Duration(s.random.IntN(9)) * time.Second)
	}
}

// clickSomething presses a button on any copy of a recent card, however stale.
func (s *scenario) clickSomething(person agent.PersonID) {
	var copies []bot.Outgoing
	for _, message := range s.messages() {
		for _, revision := range message.revisions {
			if revision.Card != nil && len(revision.Card.Buttons) > 0 {
				copies = append(copies, revision)
			}
		}
	}
	if len(copies) == 0 {
		return
	}
	seen := copies[len(copies)-1-s.random.IntN(min(len(copies), 4))]
	button := seen.Card.Buttons[s.random.IntN(len(seen.Card.Buttons))]
	if s.random.IntN(4) > 0 {
		button = seen.Card.Buttons[s.random.IntN(2)%max(1, slices.IndexFunc(seen.Card.Buttons, func(b bot.Button) bool { return b.Label == "Edit" }))]
	}
	click := bot.Click{ID: s.nextID(), From: person, Token: button.Token, Place: here}
	form, err := s.now.receiver.Click(s.Context(), click)
	if form != nil {
		value := "because"
		if button.Label == "Edit" {
			value = fmt.Sprint(amounts[s.random.IntN(len(amounts))] + 1 + s.inputs%40)
			s.typed[seen.Card.Fields[1].Value+" "+value] = append(s.typed[seen.Card.Fields[1].Value+" "+value], person)
		}
		click.ID = s.nextID()
		_, err = s.now.receiver.SubmitForm(s.Context(), click, []bot.FormValue{{ID: form.Fields[0].ID, Value: value}})
	}
	s.presses = append(s.presses, press{person, button.Label, seen.Key, time.Now(), err == nil})
}

// check judges every run from what people saw and did, and counts those that needed votes.
func (s *scenario) check() (signed int) {
	ran := map[string]bool{}
	for _, run := range s.runs {
		var arguments struct {
			Amount int
			Order  string
		}
		if err := json.Unmarshal([]byte(run.Arguments.String()), &arguments); err != nil || ran[arguments.Order] {
			s.Fatalf("%s ran twice or is unreadable (%v)", run.Arguments, err)
		}
		ran[arguments.Order] = true
		needed := 0
		if arguments.Amount > 100 {
			needed, signed = 1+min(arguments.Amount/1001, 1), signed+1
		}
		editors, wasEdited := s.typed[fmt.Sprint(arguments.Order, " ", arguments.Amount)]
		mustConfirm := wasEdited && !slices.Contains(editors, run.Requester.ID)
		if (needed > 0 || mustConfirm) && !slices.ContainsFunc(s.messages(), func(card shown) bool {
			first := card.revisions[0].Card
			return first != nil && len(first.Fields) == 2 && first.Fields[0].Value == strconv.Itoa(arguments.Amount) &&
				first.Fields[1].Value == arguments.Order && s.satisfied(card, run.Requester.ID, needed, mustConfirm)
		}) {
			s.Fatalf("%s ran for %s without a card that was shown and satisfied", run.Arguments, run.Requester.ID)
		}
	}
	s.checkAudit()
	return signed
}

func (s *scenario) satisfied(card shown, requester agent.PersonID, needed int, mustConfirm bool) bool {
	voters := map[agent.PersonID]bool{}
	for _, p := range s.presses {
		mayVote := slices.Contains(inFinance, p.by) && p.by != requester
		onThis := p.card == card.latest().Key
		switch {
		case p.at.Before(card.posted), needed > 0 && p.at.Sub(card.posted) >= propertyExpiry:
		case onThis && p.label == "Approve" || strings.HasPrefix(p.label, "Approve all"):
			if mayVote {
				voters[p.by] = true
			}
			mustConfirm = mustConfirm && p.by != requester
		case onThis && p.label == "Confirm":
			mustConfirm = mustConfirm && p.by != requester
		case onThis && p.acknowledged && (p.label == "Deny" && mayVote || p.label == "Withdraw" && p.by == requester):
			return false
		}
		if len(voters) >= needed && !mustConfirm {
			return true
		}
	}
	return false
}

// checkAudit wants a start for every run, and an outcome for every start.
func (s *scenario) checkAudit() {
	started, ended := map[agent.CallID]int{}, map[agent.CallID]int{}
	for row, err := range s.store.AuditRows(s.Context(), 0, time.Time{}) {
		var entry bot.AuditEntry
		if err != nil || json.Unmarshal(row.Data, &entry) != nil {
			s.Fatalf("unreadable audit row: %v", err)
		}
		switch entry.Event {
		case bot.EventStarted:
			started[entry.Call]++
		case bot.Event(approval.Succeeded), bot.Event(approval.Unknown):
			ended[entry.Call]++
		default:
		}
	}
	for _, run := range s.runs {
		if started[run.ID] != 1 || ended[run.ID] != 1 {
			s.Errorf("%s has %d starts and %d outcomes in the audit log", run.Arguments, started[run.ID], ended[run.ID])
		}
	}
}
