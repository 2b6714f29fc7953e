package slacktest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	maxViewBlocks = 100
	maxViewSize   = 250_000
)

// ErrUnacknowledged means that the person saw an interaction fail.
var ErrUnacknowledged = errors.New("the app did not acknowledge the interaction")

type views struct{ triggers map[string]*Click }

// Click is an interaction on its way to the app.
type Click struct {
	server         *Server
	user           string
	at             time.Time
	settled, acked bool
	response       []byte
	dialog         *Dialog
	changed        signal
}

// Dialog is a modal that a person has open.
type Dialog struct {
	Title, SubmitLabel string
	Inputs             []Input

	server   *Server
	user, id string
	view     map[string]json.RawMessage
}

// Input is one field of a Dialog.
type Input struct {
	Label, Hint, Value  string
	Multiline, Optional bool
	Choices             []string

	blockID, actionID string
	values            []string
}

// Click presses a button on a copy of a message or of the Home tab, which may be out of date. It
// returns at once, and panics if that copy has no such button.
func (s *Server) Click(user string, on Message, label string) *Click {
	i := slices.Index(on.Labels(), label)
	if i < 0 {
		panic(fmt.Sprintf("slacktest: no button %q among %q on %q", label, on.Labels(), on.Text))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	button := on.Buttons[i]
	payload := object{"type": "block_actions", "actions": []object{{
		"type": "button", "action_id": button.actionID, "block_id": button.blockID, "value": button.Value,
		"text": object{"type": "plain_text", "text": label}, "action_ts": s.newTS(),
	}}}
	if on.Channel == "" {
		payload["container"], payload["view"] = object{"type": "view", "view_id": "V0HOME"}, object{"id": "V0HOME", "type": "home"}
		return s.interact(user, payload)
	}
	c := mustHave(s.channels, on.Channel)
	container := object{"type": "message", "channel_id": c.id, "message_ts": on.TS, "is_ephemeral": false}
	if on.ThreadTS != "" {
		container["thread_ts"] = on.ThreadTS
	}
	payload["container"], payload["channel"] = container, object{"id": c.id, "name": c.name}
	if m := c.messages[on.TS]; m != nil {
		payload["message"] = s.wire(m)
	}
	return s.interact(user, payload)
}

func (s *Server) interact(user string, payload object) *Click {
	u := mustHave(s.users, user)
	click, trigger := &Click{server: s, user: user, at: time.Now()}, s.newID("trigger-")
	s.triggers[trigger] = click
	payload["trigger_id"], payload["api_app_id"], payload["team"] = trigger, appID, object{"id": TeamID}
	payload["user"] = object{"id": u.id, "username": u.name, "name": u.name, "team_id": u.team()}
	s.deliver(&delivery{payload: encode(payload), click: click})
	return click
}

// Wait waits for the app's acknowledgement.
func (c *Click) Wait(ctx context.Context) error {
	if err := c.server.await(ctx, "an acknowledgement", &c.changed, func() bool { return c.settled }); err != nil {
		return err
	}
	if !c.acked {
		return ErrUnacknowledged
	}
	return nil
}

// Dialog waits for the dialog that the click opens.
func (c *Click) Dialog(ctx context.Context) (dialog *Dialog, err error) {
	err = c.server.await(ctx, "a dialog", &c.changed, func() bool {
		dialog = c.dialog
		return dialog != nil
	})
	return dialog, err
}

// Submit sends the dialog with these values, by label; other inputs keep theirs. It returns the
// problems that the app shows, by label. With none, the dialog has closed.
func (d *Dialog) Submit(ctx context.Context, values map[string]string) (map[string]string, error) {
	state, err := d.state(values)
	if err != nil {
		return nil, err
	}
	view := object{"id": d.id, "team_id": TeamID, "state": object{"values": state}}
	for name, value := range d.view {
		view[name] = value
	}
	d.server.mu.Lock()
	click := d.server.interact(d.user, object{"type": "view_submission", "view": view})
	d.server.mu.Unlock()
	if err := click.Wait(ctx); err != nil || len(click.response) == 0 {
		return nil, err
	}
	var response struct {
		Action string            `json:"response_action"`
		Errors map[string]string `json:"errors"`
	}
	if err := json.Unmarshal(click.response, &response); err != nil || response.Action != "errors" {
		return nil, err
	}
	problems := map[string]string{}
	for blockID, text := range response.Errors {
		i := slices.IndexFunc(d.Inputs, func(input Input) bool { return input.blockID == blockID })
		if i < 0 {
			return nil, fmt.Errorf("the app reported a problem with %q, which the dialog lacks", blockID)
		}
		problems[d.Inputs[i].Label] = text
	}
	return problems, nil
}

func (d *Dialog) state(values map[string]string) (object, error) {
	for label := range values {
		if !slices.ContainsFunc(d.Inputs, func(input Input) bool { return input.Label == label }) {
			return nil, fmt.Errorf("the dialog has no input %q", label)
		}
	}
	state := object{}
	for _, input := range d.Inputs {
		value, changed := values[input.Label]
		if !changed {
			value = input.Value
		}
		entry, choice := object{"type": "plain_text_input", "value": nil}, slices.Index(input.Choices, value)
		switch {
		case value == "" && !input.Optional:
			return nil, fmt.Errorf("the dialog cannot be sent with %q empty", input.Label)
		case value == "" && input.Choices != nil:
			entry = object{"type": "static_select", "selected_option": nil}
		case choice >= 0:
			entry = object{"type": "static_select", "selected_option": object{"value": input.values[choice]}}
		case input.Choices != nil || !within(value, 0, 3000):
			return nil, fmt.Errorf("%q does not take %.50q", input.Label, value)
		case value != "":
			entry["value"] = value
		}
		state[input.blockID] = object{input.actionID: entry}
	}
	return state, nil
}

type view struct {
	Type            string  `json:"type"`
	Title           *block  `json:"title"`
	Submit          *block  `json:"submit"`
	Close           *block  `json:"close"`
	Blocks          []block `json:"blocks"`
	PrivateMetadata string  `json:"private_metadata"`
	CallbackID      string  `json:"callback_id"`
}

func (s *Server) readView(encoded, kind string) (view, *content, error) {
	var v view
	if len(encoded) > maxViewSize {
		return v, nil, refusal("view_too_large")
	}
	c := &content{users: s.users}
	c.require(json.Unmarshal([]byte(encoded), &v) == nil && v.Type == kind)
	c.require(within(v.PrivateMetadata, 0, 3000) && within(v.CallbackID, 0, 255))
	if !c.addBlocks(v.Blocks, maxViewBlocks) {
		return v, nil, refusal("invalid_arguments")
	}
	return v, c, nil
}

func (s *Server) openView(p params) (object, error) {
	click := s.triggers[p["trigger_id"]]
	switch {
	case click == nil:
		return nil, refusal("invalid_trigger_id")
	case click.dialog != nil:
		return nil, refusal("exchanged_trigger_id")
	case time.Since(click.at) > s.options.AckTimeout:
		return nil, refusal("expired_trigger_id")
	}
	v, c, err := s.readView(p["view"], "modal")
	if err != nil {
		return nil, err
	}
	dialog := &Dialog{server: s, user: click.user, id: s.newID("V"), Title: c.plain(v.Title, 24), Inputs: c.inputs}
	if v.Submit != nil || len(c.inputs) > 0 {
		dialog.SubmitLabel = c.plain(v.Submit, 24)
	}
	if v.Close != nil {
		c.plain(v.Close, 24)
	}
	if c.invalid || json.Unmarshal([]byte(p["view"]), &dialog.view) != nil {
		return nil, refusal("invalid_arguments")
	}
	click.dialog = dialog
	click.changed.notify()
	return object{"view": object{"id": dialog.id}}, nil
}
