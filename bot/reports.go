package bot

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot/approval"
)

// report answers a command with lines of Markdown.
func (s *session) report(lines []string, err error) {
	if err != nil {
		s.log().Warn("a command failed", "error", err)
		s.notify("That did not work. Please try again.")
		return
	}
	s.enqueue(&post{Place: s.state.Origin, Text: strings.Join(lines, "\n")})
}

func (s *session) helpReport() []string {
	lines := []string{"Mention me or write to me directly. Anything consequential waits for a click on its card.", ""}
	for _, command := range Commands {
		lines = append(lines, fmt.Sprintf("- `%s` %s.", strings.TrimSpace("!"+command.Name+" "+command.Takes), command.Help))
	}
	for _, shortcut := range s.pass.settings.Shortcuts {
		if shortcut.Name != "" {
			lines = append(lines, fmt.Sprintf("- `!%s` %s", shortcut.Name, cmp.Or(shortcut.Help, "Use "+code(shortcut.Tool)+".")))
		}
	}
	return lines
}

func (s *session) promptsReport() (lines []string) {
	for _, prompt := range s.bot.prompts(s.state.Origin) {
		lines = append(lines, fmt.Sprintf("- %s %s", code(prompt.usage()), oneLine(prompt.Description, 150)))
	}
	if len(lines) == 0 {
		return []string{"No server offers prompts here."}
	}
	return lines
}

// connections lists a person's sign-ins, after ending the one that they name, if any.
func (s *session) connections(person agent.Person, disconnect string) (lines []string, err error) {
	known := disconnect == ""
	for _, server := range s.pass.catalog.Servers {
		authorizer, ok := server.Runner.(agent.Authorizer)
		if !ok || !server.Personal {
			continue
		}
		if server.Name == disconnect {
			if known = true; authorizer.SignOut(s.life, person.ID) != nil {
				return nil, fmt.Errorf("cannot sign out of %s", server.Name)
			}
		}
		connected, err := authorizer.SignedIn(s.life, person.ID)
		if err != nil {
			return nil, err
		} else if connected {
			lines = append(lines, fmt.Sprintf("- %s: signed in. To end that, send %s.", code(server.Name), code("!disconnect "+server.Name)))
		} else {
			lines = append(lines, fmt.Sprintf("- %s: not signed in.", code(server.Name)))
		}
	}
	if len(lines) == 0 {
		return []string{"No server here uses your own sign-in."}, nil
	} else if !known {
		lines = append([]string{"There is no such server.", ""}, lines...)
	}
	return lines, nil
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
	if s.talk.Specialist != "" {
		lines = append(lines, fmt.Sprintf("- This thread is with %s.", code(s.talk.Specialist)))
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
