package bot

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/agent"
)

// Shortcut sends a kind of message straight to a tool, whatever the model would have done.
type Shortcut struct {
	// Name makes "!name text" match. Pattern, if set, matches anywhere in a message.
	Name, Help string
	Pattern    *regexp.Regexp
	Tool       agent.ToolID
	// Arguments is a JSON object. In its strings, {{text}} stands for the message, less any "!name",
	// and {{1}} for the pattern's first group. If it is empty, the model chooses the arguments.
	Arguments string
}

var placeholder = regexp.MustCompile(`\{\{\s*(text|\d)\s*\}\}`)

// match gives the text, and then the pattern's groups.
func (c Shortcut) match(text string) (values []string, ok bool) {
	if name, rest := splitCommand(text); c.Name != "" && name == c.Name {
		return []string{rest}, true
	}
	if c.Pattern == nil {
		return nil, false
	}
	if values = c.Pattern.FindStringSubmatch(text); values != nil {
		values[0] = text
	}
	return values, values != nil
}

// OrderFor gives the order of the first shortcut that matches a message, or nil.
func OrderFor(shortcuts []Shortcut, catalog *agent.Catalog, text string) (*agent.Order, error) {
	for _, shortcut := range shortcuts {
		values, ok := shortcut.match(text)
		if !ok {
			continue
		}
		tool := catalog.ToolByID(shortcut.Tool)
		if tool == nil {
			return nil, &agent.Notice{Text: fmt.Sprintf("That needs the tool %s, which is not available right now.", shortcut.Tool)}
		}
		if shortcut.Arguments == "" {
			return &agent.Order{Tool: tool.ModelName}, nil
		}
		arguments, err := agent.ParseArguments(placeholder.ReplaceAllStringFunc(shortcut.Arguments, func(found string) string {
			group, _ := strconv.Atoi(placeholder.FindStringSubmatch(found)[1]) // "text" is 0
			if group >= len(values) {
				return ""
			}
			quoted := agent.QuoteJSON(values[group])
			return string(quoted[1 : len(quoted)-1])
		}))
		if err != nil {
			return nil, &agent.Notice{Text: sentence(err)}
		}
		return &agent.Order{Tool: tool.ModelName, Arguments: &arguments}, nil
	}
	return nil, nil
}

// promptArgument is name=value, where a value with spaces is in straight or curly quotes.
var promptArgument = regexp.MustCompile(`([\w.-]+)=(?:["“]([^"”]*)["”]|(\S*))`)

// fillPrompt runs "!prompt server.name a=b". A prompt that has one argument takes bare text for it.
func (b *Bot) fillPrompt(ctx context.Context, speech *agent.Speech, where agent.Place, text string) error {
	for _, found := range b.prompts(where) {
		rest, ok := strings.CutPrefix(text+" ", found.id+" ")
		if !ok {
			continue
		}
		values := map[string]string{}
		for _, pair := range promptArgument.FindAllStringSubmatch(rest, -1) {
			values[pair[1]] = pair[2] + pair[3]
		}
		if rest = strings.TrimSpace(rest); len(values) == 0 && rest != "" && len(found.Arguments) > 0 {
			values[found.Arguments[0].Name] = rest
		}
		if slices.ContainsFunc(found.Arguments, func(a agent.PromptArgument) bool { return a.Required && values[a.Name] == "" }) {
			return &agent.Notice{Text: "That prompt needs more: " + found.usage()}
		}
		ctx, cancel := context.WithTimeout(ctx, sendTimeout)
		defer cancel()
		filled, err := found.prompter.Prompt(ctx, found.Name, values, speech.From)
		if err != nil {
			return &agent.Notice{Text: "The prompt failed. " + b.options.Secrets.Scrub(sentence(err))}
		}
		if filled = "\n\n[That prompt reads:]\n" + agent.CutText(b.options.Secrets.Scrub(filled), maxMessageBytes); found.personal {
			speech.Personal = filled
		} else {
			speech.Documents = filled
		}
		return nil
	}
	return &agent.Notice{Text: "There is no such prompt. !prompts lists them."}
}

type serverPrompt struct {
	agent.PromptSpec
	id       string
	prompter agent.Prompter
	personal bool
}

func (p serverPrompt) usage() string {
	words := []string{"!prompt", p.id}
	for _, argument := range p.Arguments {
		if argument.Required {
			words = append(words, argument.Name+"=…")
		} else {
			words = append(words, "["+argument.Name+"=…]")
		}
	}
	return strings.Join(words, " ")
}

// prompts lists those of the servers that the channel may use.
func (b *Bot) prompts(where agent.Place) (prompts []serverPrompt) {
	catalog, channel := b.options.Tools.Catalog(), b.settings.Load().Channels[where.ChannelID()]
	for _, server := range catalog.Servers {
		prompter, ok := server.Runner.(agent.Prompter)
		permitted := channel.Tools == nil || slices.ContainsFunc(catalog.Tools, func(tool *agent.Tool) bool { return tool.Server == server.Name && channel.Permits(tool) })
		for _, spec := range server.Prompts {
			if ok && permitted {
				prompts = append(prompts, serverPrompt{spec, server.Name + "." + spec.Name, prompter, server.Personal})
			}
		}
	}
	return prompts
}
