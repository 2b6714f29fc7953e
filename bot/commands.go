package bot

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
)

// Command is a chat command. People type it as "!name", followed by what it Takes, if anything.
type Command struct{ Name, Takes, Help string }

// Commands lists the chat commands, in the order of their help.
var Commands = []Command{
	{"stop", "", "Stop the answer, and withdraw your waiting requests here"},
	{"new", "", "Start again, without the earlier messages"},
	{"retry", "", "Try your last request again"},
	{"status", "", "Show what this thread is doing and waiting for"},
	{"tools", "", "List the tools, and which of them ask first"},
	{"mute", "", "Answer here only when mentioned; once more to undo"},
	{"forget", "", "Erase this thread's history; the audit log stays"},
	{"usage", "", "Show your tokens, cost and budgets"},
	{"schedules", "", "List your schedules"},
	{"unschedule", "ID", "Cancel a schedule"},
	{"connections", "", "List the servers that you are signed in to"},
	{"disconnect", "SERVER", "Sign out of a server"},
	{"prompts", "", "List the servers' prompts"},
	{"prompt", "SERVER.NAME a=b", "Run a prompt"},
	{"help", "", "List these commands"},
}

// splitCommand takes "!Name the rest" apart. The name is empty for any other text.
func splitCommand(text string) (name, rest string) {
	text, ok := strings.CutPrefix(strings.TrimSpace(text), "!")
	if !ok {
		return "", ""
	}
	end := strings.IndexFunc(text+" ", unicode.IsSpace)
	return strings.ToLower(text[:end]), strings.TrimSpace(text[end:])
}

// commandIn takes no command with words that it has no use for, so "!new idea" is for the model.
func commandIn(text string) (name, rest string, ok bool) {
	name, rest = splitCommand(text)
	return name, rest, slices.ContainsFunc(Commands, func(c Command) bool { return c.Name == name && (rest == "" || c.Takes != "") })
}

func (s *session) onCommand(name, rest string, message arrival) {
	person, admitted, err := s.roster(s.pass.now.Add(-accountCacheTime)).admit(s.life, message.From)
	if err != nil {
		s.log().Warn("cannot look up a person", "error", err)
		s.notify("I could not check who sent that command, so I skipped it. Please send it again.")
		return
	} else if !admitted {
		s.turnAway(message)
		return
	}
	if message.Addressed {
		s.state.Company.Partner = person.ID
	}
	switch name {
	case "stop":
		s.stop(person, "Stopped.")
	case "new":
		s.stop(person, "Starting again: I will not use the earlier messages.")
		s.talk.StartOver()
		s.state.Company.Missed, s.state.Company.Heard = false, s.pass.now
	case "forget":
		s.stop(person, "I have erased my history of this thread. The audit log keeps its rows.")
		s.talk.Forget()
		s.state.Title = ""
		s.state.Company.Missed, s.state.Company.Heard, s.unsaved.erase = false, s.pass.now, true
	case "retry":
		message.Text, message.Attachments = "Please try my last request again.", nil
		s.queue(message)
	case "mute":
		s.toggleMute(person)
	case "prompt":
		s.queue(message)
	case "status":
		s.report(s.statusReport(), nil)
	case "tools":
		s.report(s.toolsReport(), nil)
	case "usage":
		s.report(s.usageReport(person))
	case "schedules":
		s.report(s.schedulesReport(person))
	case "unschedule":
		s.report(s.unschedule(person, rest))
	case "connections", "disconnect":
		s.report(s.connections(person, rest))
	case "prompts":
		s.report(s.promptsReport(), nil)
	case "help":
		s.report(s.helpReport(), nil)
	}
}

// stop ends the turn, whoever it is for. Of consequential calls it ends only the person's own:
// interrupting someone else's would leave them with an unknown outcome.
func (s *session) stop(by agent.Person, notice string) {
	for _, request := range s.state.Requests {
		switch {
		case !request.Open() || !s.pass.settings.Policy.SamePerson(request.Requester.ID, by.ID):
		case request.Status != approval.Running:
			s.closeUnrun(request, approval.Withdrawn, &by, "")
		default:
			s.interrupt(request.Call)
			s.onOutcome(request, agent.Result{}, fmt.Errorf("stopped by %s", by.ID))
		}
	}
	for _, call := range slices.Clone(s.talk.Calls) {
		if call.Phase == agent.CallSigningIn && call.Requester.ID == by.ID {
			s.talk.Refuse(call.ID, "Not run. The person stopped before signing in.")
		}
	}
	s.abandonTurn(notice)
	s.talk.Dismiss(by.ID)
	s.state.Arrivals = slices.DeleteFunc(s.state.Arrivals, func(waiting arrival) bool { return waiting.From == by.ID })
}

func (s *session) toggleMute(by agent.Person) {
	company := &s.state.Company
	if company.Muted = !company.Muted; company.Muted {
		s.notify("Muted: I will answer here only when mentioned. Send !mute again to undo that.")
		return
	}
	company.Partner = by.ID
	s.notify("Unmuted: I will follow up without a mention.")
}
