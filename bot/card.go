package bot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot/approval"
)

// String is the line as plain text.
func (l Line) String() string {
	var text strings.Builder
	for _, span := range l {
		text.WriteString(span.Text)
	}
	return text.String()
}

func words(text string) Span { return Span{Text: text} }

func mention(person agent.Person) Span {
	return Span{Text: oneLine(cmp.Or(person.Name, string(person.ID)), 40), Person: person.ID}
}

func moment(at time.Time) Span { return Span{Text: at.UTC().Format("Mon 2 Jan 15:04 UTC"), Time: at} }

func mentionAll(people []agent.Person) (line Line) {
	for i, person := range people[:min(len(people), maxReminded)] {
		if i > 0 {
			line = append(line, words(", "))
		}
		line = append(line, mention(person))
	}
	return line
}

func approvers(request *approval.Request) Line {
	people := make([]agent.Person, len(request.Votes))
	for i, vote := range request.Votes {
		people[i] = vote.By
	}
	if len(people) == 0 && request.Confirmed {
		people = append(people, request.Requester) // a rule allowed an edit, and they confirmed it
	}
	return mentionAll(people)
}

// requestCard draws a request whole. paginate then fits it to a platform.
func requestCard(state *threadState, request *approval.Request, now time.Time) Card {
	card := summaryCard(request, now)
	card.Fields = literalFields(request.Arguments)
	if len(card.Fields) == 0 {
		card.Intro = append(card.Intro, Line{words("It takes no arguments.")})
	}
	card.Buttons = buttons(request, len(waitingInBatch(state, request)))
	return card
}

// summaryCard has no arguments, and so no way to approve.
func summaryCard(request *approval.Request, now time.Time) Card {
	tool := oneLine(string(request.Tool), 130)
	card := Card{Title: tool, Intro: []Line{askedLine(request)}}
	if summaries := request.Verdict.Summaries; len(summaries) > 0 {
		card.Intro = append(card.Intro, Line{words(oneLine(strings.Join(summaries, " · "), 250))})
	}
	if request.Status != approval.Waiting {
		card.Notes = []Line{outcomeLine(request)}
		if !request.CoversUntil.IsZero() {
			card.Notes = append(card.Notes, Line{
				words("Until "), moment(request.CoversUntil), words(", this also covers their calls of this tool, under the same rules, in that thread."),
			})
		}
		return card
	}
	card.Title = "Approve " + tool + "?"
	if request.Verdict.Warning != "" {
		card.Intro = append(card.Intro, Line{words("⚠ " + request.Verdict.Warning)})
	}
	card.Notes = slices.Concat(
		[]Line{{words("Why: " + oneLine(strings.Join(request.Verdict.Reasons, " "), 300))}},
		progressLines(request, now),
		[]Line{{words("Expires "), moment(request.Deadline()), words(".")}})
	return card
}

func askedLine(request *approval.Request) Line {
	line := Line{words("Requested by "), mention(request.Requester), words(" in "), {Text: request.Origin.ChannelID(), Place: &request.Origin}}
	if request.Origin.Direct {
		line[3] = words("a direct message")
	}
	if request.EditedBy != nil {
		line = append(line, words(", edited by "), mention(*request.EditedBy))
	}
	return append(line, words("."))
}

func progressLines(request *approval.Request, now time.Time) (lines []Line) {
	if request.AwaitsRequester() {
		line := Line{mention(request.Requester), words(" must confirm the edit.")}
		if !request.Shared() && len(request.Destinations) > 0 {
			line[1] = words(" must confirm before this card leaves a private conversation for")
			for _, place := range request.Destinations {
				line = append(line, words(" "), Span{Text: place.ChannelID(), Place: &place})
			}
			line = append(line, words("."))
		}
		lines = append(lines, line)
	}
	if !request.NeedsOthers() {
		return lines
	}
	line := Line{words("Approvals: " + oneLine(request.Progress(now), 200))}
	if len(request.Votes) > 0 {
		line = slices.Concat(line, Line{words(" (")}, approvers(request), Line{words(")")})
	}
	return append(lines, append(line, words(".")))
}

// outcomeLine says who decided and what happened. It never has the tool's result, which goes only
// to the thread that asked.
func outcomeLine(request *approval.Request) Line {
	approved := func(then string) Line {
		if len(request.Votes) == 0 && !request.Confirmed {
			return Line{words(then)}
		}
		return slices.Concat(Line{words("Approved by ")}, approvers(request), Line{words(". " + then)})
	}
	closed := func(how, then string) Line {
		line := Line{words(how)}
		if request.ClosedBy != nil {
			line = append(line, words(" by "), mention(*request.ClosedBy))
		}
		line = append(line, words(then))
		if request.Why != "" {
			line = append(line, words(" Reason: "+oneLine(request.Why, maxReasonLength)))
		}
		return line
	}
	switch request.Status {
	case approval.Approved, approval.Running:
		return approved("Running…")
	case approval.Succeeded:
		return approved("Done.")
	case approval.Failed:
		return approved("It ran, and the tool reported an error.")
	case approval.Unknown:
		return approved("Interrupted, outcome unknown.")
	case approval.Denied:
		return closed("Denied", ", not run.")
	case approval.Withdrawn:
		return closed("Withdrawn", ", not run.")
	case approval.Expired:
		return Line{words("This request expired, not run.")}
	case approval.Replaced:
		if request.ClosedBy != nil {
			return closed("Edited", ", not run as shown here. A new request replaces it.")
		}
		return closed("Replaced", " by a new request, not run.")
	default:
		return closed("Refused", ", not run.")
	}
}

func buttons(request *approval.Request, waitingInBatch int) (buttons []Button) {
	add := func(offered bool, label string, style ButtonStyle, does action) {
		if offered {
			buttons = append(buttons, Button{label, style, button{does, request.ID, ThreadAt(request.Origin)}.token()})
		}
	}
	if request.Status != approval.Waiting {
		add(!request.CoversUntil.IsZero(), "Revoke", ButtonDanger, actionRevoke)
		return buttons
	}
	takesVotes := len(request.Verdict.Demands) > 0 && (request.Shared() || len(request.Destinations) == 0)
	add(request.AwaitsRequester(), "Confirm", ButtonPrimary, actionConfirm)
	add(takesVotes, "Approve", ButtonPrimary, actionApprove)
	add(true, "Edit", "", actionEdit)
	add(takesVotes, "Deny", ButtonDanger, actionDeny)
	add(takesVotes && request.NeedsOthers(), "Deny with reason", "", actionExplain)
	add(takesVotes && request.Rememberable() > 0, "Approve for "+policy.ShortDuration(request.Rememberable()), "", actionRemember)
	add(waitingInBatch > 1, fmt.Sprintf("Approve all %d", waitingInBatch), "", actionApproveAll)
	add(request.NeedsOthers() || !takesVotes, "Withdraw", "", actionWithdraw)
	return buttons
}

func reminderLine(lead string, request *approval.Request, people []agent.Person, now time.Time) Line {
	awaited := mentionAll(people)
	if len(awaited) == 0 {
		awaited = Line{words(oneLine(joinNames(request.Awaited(now)), 200))}
	}
	requester := mention(request.Requester).Text // named, not notified
	return slices.Concat(
		Line{words(fmt.Sprintf("%s%s's request for %s is waiting for ", lead, requester, oneLine(string(request.Tool), 130)))},
		awaited, Line{words(". It expires "), moment(request.Deadline()), words(".")})
}
