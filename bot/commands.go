package bot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot/approval"
)

// Command is a chat command. People type it as "!name".
type Command struct{ Name, Help string }

// Commands lists the chat commands, in the order of their help.
var Commands = []Command{
	{"stop", "Stop the answer, and withdraw your waiting requests here"},
	{"new", "Start again, without the earlier messages"},
	{"retry", "Try your last request again"},
	{"status", "Show what this thread is doing and waiting for"},
	{"tools", "List the tools, and which of them ask first"},
	{"mute", "Answer here only when mentioned; once more to undo"},
	{"forget", "Erase this thread's history; the audit log stays"},
	{"help", "List these commands"},
}

// commandIn takes only a message that is nothing but a command, so "!new idea" is for the model.
func commandIn(text string) (name string, ok bool) {
	name, ok = strings.CutPrefix(strings.TrimSpace(text), "!")
	i := slices.IndexFunc(Commands, func(command Command) bool { return strings.EqualFold(command.Name, name) })
	if !ok || i < 0 {
		return "", false
	}
	return Commands[i].Name, true
}

func (s *session) onCommand(name string, message arrival) {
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
		s.state.Company.Missed, s.state.Company.Heard, s.unsaved.erase = false, s.pass.now, true
	case "retry":
		message.Text, message.Attachments = "Please try my last request again.", nil
		s.state.Arrivals = append(s.state.Arrivals, message)
	case "mute":
		s.toggleMute(person)
	case "status":
		s.report(s.statusReport())
	case "tools":
		s.report(s.toolsReport())
	case "help":
		s.report(helpReport())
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

func (s *session) report(lines []string) {
	s.enqueue(&post{Place: s.state.Origin, Text: strings.Join(lines, "\n")})
}

func helpReport() []string {
	lines := []string{"Mention me or write to me directly. Anything consequential waits for a click on its card.", ""}
	for _, command := range Commands {
		lines = append(lines, fmt.Sprintf("- `!%s` %s.", command.Name, command.Help))
	}
	return lines
}

// code shows a name from a server as it is.
func code[T ~string](name T) string {
	return "`" + strings.ReplaceAll(oneLine(string(name), 200), "`", "'") + "`"
}

func (s *session) statusReport() []string {
	lines := []string{"I am idle here."}
	if turn := s.talk.Turn; turn != nil && !s.talk.Parked() {
		lines[0] = fmt.Sprintf("I am working for %s, on step %d.", code(cmp.Or(turn.For.Name, string(turn.For.ID))), turn.Steps+1)
	}
	lines = append(lines, "", fmt.Sprintf("- I remember %d messages, and %d are queued.", s.talk.Remembered(), len(s.talk.Queue)+len(s.state.Arrivals)))
	for _, request := range s.state.Requests {
		if request.Status == approval.Waiting {
			lines = append(lines, fmt.Sprintf("- %s is waiting for %s until %s.",
				code(request.Tool), code(joinNames(request.Awaited(s.pass.now))), moment(request.Deadline()).Text))
		} else if request.Open() {
			lines = append(lines, fmt.Sprintf("- %s is running.", code(request.Tool)))
		}
	}
	for _, tool := range s.talk.Uncertain {
		lines = append(lines, fmt.Sprintf("- %s had an unknown outcome, so it always asks here.", code(tool)))
	}
	if s.state.Company.Muted {
		lines = append(lines, "- I am muted: I answer only when mentioned.")
	}
	return lines
}

func (s *session) toolsReport() (lines []string) {
	outlooks := map[policy.Action]string{policy.Allow: "runs", policy.Ask: "asks first", policy.Deny: "is denied", "": "depends on the rules"}
	for _, tool := range s.offer(s.talk.Specialist).Permitted {
		action, _ := s.pass.settings.Policy.Outlook(s.pass.catalog, tool)
		lines = append(lines, fmt.Sprintf("- %s %s", code(tool.ID), outlooks[action]))
	}
	if len(lines) == 0 {
		lines = append(lines, "I have no tools here.")
	}
	for _, server := range s.pass.catalog.Servers {
		if server.Status != agent.ServerUp {
			lines = append(lines, fmt.Sprintf("- The server %s is %s.", code(server.Name), server.Status))
		}
	}
	return lines
}
