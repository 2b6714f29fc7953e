package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/bot"
)

const (
	// inputAction names the element in every input block. The block's id is the field's.
	inputAction = "value"
	// problemLimit keeps the problems of a full dialog within the 20 kB that an acknowledgement may have.
	problemLimit = 160
)

type submittedView struct {
	ID              string `json:"id"`
	PrivateMetadata string `json:"private_metadata"`
	Blocks          []struct {
		ID string `json:"block_id"`
	} `json:"blocks"`
	State slack.ViewState `json:"state"`
}

func (p *Platform) openDialog(ctx context.Context, trigger string, form *bot.Form, from origin) error {
	metadata, _ := json.Marshal(from) // strings always encode
	view := slack.ModalViewRequest{
		Type: slack.VTModal, Title: plain(form.Title), Submit: plain(cmp.Or(form.Submit, "Submit")), PrivateMetadata: string(metadata),
	}
	for _, field := range form.Fields {
		block := slack.NewInputBlock(field.ID, plain(field.Label), nil, input(field))
		block.Optional = field.Optional
		if field.Hint != "" {
			block.Hint = plain(field.Hint)
		}
		view.Blocks.BlockSet = append(view.Blocks.BlockSet, block)
	}
	ctx, cancel := context.WithTimeout(ctx, ackDeadline)
	defer cancel()
	if _, err := p.api.OpenViewContext(ctx, trigger, view); err != nil {
		return fmt.Errorf("open a dialog: %w", err)
	}
	return nil
}

func input(field bot.FormField) slack.BlockElement {
	// A menu cannot offer the empty string.
	if len(field.Choices) == 0 || slices.Contains(field.Choices, "") {
		text := slack.NewPlainTextInputBlockElement(nil, inputAction)
		text.InitialValue, text.Multiline = field.Value, field.Multiline
		return text
	}
	menu := slack.NewOptionsSelectBlockElement(slack.OptTypeStatic, nil, inputAction)
	for _, choice := range field.Choices {
		option := slack.NewOptionBlockObject(choice, plain(choice), nil)
		menu.Options = append(menu.Options, option)
		if choice == field.Value {
			menu.InitialOption = option
		}
	}
	return menu
}

func (v submittedView) values() []bot.FormValue {
	var values []bot.FormValue
	for _, block := range v.Blocks {
		if state, ok := v.State.Values[block.ID][inputAction]; ok {
			values = append(values, bot.FormValue{ID: block.ID, Value: cmp.Or(state.SelectedOption.Value, state.Value)})
		}
	}
	return values
}

// showProblems puts each under its field, or under the first if it names none: Slack has no other place.
func showProblems(problems []bot.FormProblem, values []bot.FormValue) *slack.ViewSubmissionResponse {
	texts := map[string]string{}
	for _, problem := range problems {
		id := problem.ID
		if len(values) > 0 && !slices.ContainsFunc(values, func(value bot.FormValue) bool { return value.ID == id }) {
			id = values[0].ID
		}
		texts[id] = shorten(strings.TrimSpace(texts[id]+" "+problem.Text), problemLimit)
	}
	return slack.NewErrorsViewSubmissionResponse(texts)
}
