package discordtest

import (
	"context"
	"fmt"
	"slices"
)

// Dialog is a modal that a person has open.
type Dialog struct {
	Title  string
	Inputs []Input

	customID string
	origin   *interaction
}

// Input is one input of a Dialog. One with Choices is a menu.
type Input struct {
	ID, Label, Hint, Value string
	Multiline, Optional    bool
	Choices                []string
}

func newDialog(origin *interaction, customID, title string, parts []component) (*Dialog, *failure) {
	if !within(customID, 1, 100) || !within(title, 1, 45) || len(parts) < 1 || len(parts) > 5 {
		return nil, invalid("a modal has a custom_id of 1 to 100, a title of 1 to 45 and 1 to 5 parts")
	}
	dialog := &Dialog{Title: title, customID: customID, origin: origin}
	for _, part := range parts {
		if part.Type != componentLabel || part.Component == nil || !within(part.Label, 1, 45) || !within(part.Description, 0, 100) {
			return nil, invalid("a modal's part is a label of 1 to 45, with a description of up to 100, around an input")
		}
		input := part.Component
		field := Input{
			ID: input.CustomID, Label: part.Label, Hint: part.Description, Value: input.Value,
			Multiline: input.Style == 2, Optional: input.Required != nil && !*input.Required,
		}
		for _, o := range input.Options {
			if !within(o.Label, 1, 100) || !within(o.Value, 1, 100) || slices.Contains(field.Choices, o.Value) {
				return nil, invalid("an option is unique and has 1 to 100 characters")
			}
			if field.Choices = append(field.Choices, o.Value); o.Default {
				field.Value = o.Value
			}
		}
		isText := input.Type == componentTextInput && (input.Style == 1 || input.Style == 2) && within(input.Value, 0, 4000)
		isMenu := input.Type == componentSelect && len(input.Options) >= 1 && len(input.Options) <= 25
		repeated := slices.ContainsFunc(dialog.Inputs, func(other Input) bool { return other.ID == field.ID })
		if !isText && !isMenu || !within(field.ID, 1, 100) || repeated {
			return nil, invalid("an input is a text of up to 4000 or a menu of up to 25, with a unique custom_id")
		}
		dialog.Inputs = append(dialog.Inputs, field)
	}
	return dialog, nil
}

// Submit sends the dialog with these values, by label; other inputs keep theirs. It fails for what
// Discord's client would not send. Discord always closes the dialog, so problems come in the message
// with which the bot answers, if any.
func (d *Dialog) Submit(ctx context.Context, changes map[string]string) (*Message, error) {
	for label := range changes {
		if !slices.ContainsFunc(d.Inputs, func(f Input) bool { return f.Label == label }) {
			return nil, fmt.Errorf("the dialog has no field %q", label)
		}
	}
	var parts []component
	for _, field := range d.Inputs {
		value, changed := changes[field.Label]
		if !changed {
			value = field.Value
		}
		if value == "" && !field.Optional || !within(value, 0, 4000) || value != "" && field.Choices != nil && !slices.Contains(field.Choices, value) {
			return nil, fmt.Errorf("field %q cannot hold %q", field.Label, value)
		}
		input := &component{Type: componentTextInput, CustomID: field.ID, Value: value}
		if field.Choices != nil {
			if input.Type, input.Value = componentSelect, ""; value != "" {
				input.Values = []string{value}
			}
		}
		parts = append(parts, component{Type: componentLabel, Component: input})
	}
	origin, messageID := d.origin, ""
	origin.server.mu.Lock()
	if origin.message != nil {
		messageID = origin.message.ID
	}
	origin.server.mu.Unlock()
	data := object{"custom_id": d.customID, "components": parts}
	a, err := origin.server.begin(interactionSubmit, origin.user.ID, origin.channel.id, messageID, data).wait(ctx)
	return a.message, err
}
