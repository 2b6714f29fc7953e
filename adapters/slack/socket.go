package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackevents"
	"github.com/slack-go/slack/socketmode"

	"github.com/countersign/countersign/bot"
)

// errRedial replaces a client whose backoff, which grows to five minutes, would outlast Slack's retries.
var errRedial = errors.New("redial")

func (p *Platform) runSocket(ctx context.Context, receiver bot.Receiver) error {
	for {
		err := p.listen(ctx, receiver)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // being asked to stop is no failure
		case refused(err):
			return appTokenRefused(err)
		case !errors.Is(err, errRedial):
			return fmt.Errorf("open a Slack socket: %w", err)
		}
	}
}

// listen runs one socketmode.Client, which reconnects by itself.
func (p *Platform) listen(ctx context.Context, receiver bot.Receiver) error {
	in := p.newIntake(ctx, receiver)
	client := socketmode.New(p.api, socketmode.OptionPingInterval(p.options.PingTimeout))
	// The socket outlives ctx for as long as the intake does, to carry the last acknowledgements.
	var clientErr error
	clientDone := make(chan struct{})
	go func() {
		defer close(clientDone)
		clientErr = client.RunContext(in.ctx)
	}()
	defer func() {
		p.connected.Store(false)
		in.drain()
		<-clientDone
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-clientDone:
			return clientErr
		case event := <-client.Events:
			if err := p.onSocketEvent(ctx, in, client, event); err != nil {
				return err
			}
		}
	}
}

func (p *Platform) onSocketEvent(ctx context.Context, in *intake, client *socketmode.Client, event socketmode.Event) error {
	request := event.Request
	switch data := event.Data.(type) {
	case *slack.ConnectingEvent:
		p.connected.Store(false)
	case *slack.ConnectionErrorEvent:
		if refused(data.ErrorObj) {
			return data.ErrorObj
		}
		p.log.Warn("cannot open a socket", "error", data.ErrorObj)
		if data.Backoff > max(maxRedialPause, retryAfter(data.ErrorObj)) {
			return errRedial
		}
	case *socketmode.ErrorBadMessage:
		// The library gives up on an envelope with any event type or block element that it does not know.
		request = &socketmode.Request{}
		if err := json.Unmarshal(data.Message, request); err != nil {
			p.log.Warn("cannot read a socket frame", "error", err)
		}
	}
	if event.Type == socketmode.EventTypeHello {
		p.connected.Store(true)
		p.log.Info("socket connected", "connections", request.NumConnections)
	}
	if request == nil || request.EnvelopeID == "" {
		return nil
	}

	acknowledge := func(response *slack.ViewSubmissionResponse, err error) {
		if err == nil {
			p.acknowledge(in.ctx, client, request.EnvelopeID, response)
		}
	}
	switch {
	case isEcho(event):
		acknowledge(nil, nil)
	case request.Type == socketmode.RequestTypeEventsAPI:
		in.event(ctx, request.Payload, acknowledge)
	case request.Type == socketmode.RequestTypeInteractive:
		in.interaction(ctx, request.Payload, acknowledge)
	default:
		acknowledge(nil, nil)
	}
	return nil
}

// isEcho spots what our own posts and edits cause, which is most events, without decoding them again.
func isEcho(event socketmode.Event) bool {
	callback, _ := event.Data.(slackevents.EventsAPIEvent)
	message, ok := callback.InnerEvent.Data.(*slackevents.MessageEvent)
	return ok && (message.BotID != "" || message.SubType == slack.MsgSubTypeMessageChanged)
}

func (p *Platform) acknowledge(ctx context.Context, client *socketmode.Client, envelope string, response *slack.ViewSubmissionResponse) {
	// The library only queues it, and would block for ever while it has no socket.
	ctx, cancel := context.WithTimeout(ctx, ackDeadline)
	defer cancel()
	ack := socketmode.Response{EnvelopeID: envelope}
	if response != nil {
		ack.Payload = response
	}
	if err := client.SendCtx(ctx, ack); err != nil {
		p.log.Warn("cannot acknowledge an event", "error", err)
	}
}
