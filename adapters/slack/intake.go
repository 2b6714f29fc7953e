package slack

import (
	"context"
	"encoding/json"
	"time"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/internal/lanes"
)

const (
	// ackDeadline is how long Slack waits for an acknowledgement.
	ackDeadline = 3 * time.Second
	// maxUnstored bounds the payloads that have been read but not yet stored.
	maxUnstored = 1024
)

// intake passes payloads to the receiver: in order within a thread, concurrently across threads.
type intake struct {
	*Platform
	receiver bot.Receiver
	lanes    *lanes.Dispatcher
	// ctx outlasts Run's by ackDeadline, so that what has been read can still be stored.
	ctx    context.Context
	cancel context.CancelFunc
}

// doneFunc is called once for each payload. Without an error, the payload is to be acknowledged.
type doneFunc func(response *slack.ViewSubmissionResponse, err error)

func (p *Platform) newIntake(run context.Context, receiver bot.Receiver) *intake {
	ctx, cancel := context.WithCancel(context.WithoutCancel(run))
	go func() {
		defer cancel()
		select {
		case <-run.Done():
			sleep(ctx, ackDeadline)
		case <-ctx.Done():
		}
	}()
	return &intake{Platform: p, receiver: receiver, lanes: lanes.New(maxUnstored), ctx: ctx, cancel: cancel}
}

func (in *intake) drain() {
	in.lanes.Drain()
	in.cancel()
}

// store runs a job in its lane. ctx bounds only the wait for room there.
func (in *intake) store(ctx context.Context, lane string, done doneFunc, job func() (*slack.ViewSubmissionResponse, error)) {
	err := in.lanes.Go(ctx, lane, func() {
		response, err := job()
		if err != nil {
			in.log.Error("cannot store an event, so it is not acknowledged", "error", err)
		}
		done(response, err)
	})
	if err != nil {
		done(nil, err)
	}
}

// decode logs an unreadable payload. The caller still acknowledges it, since a retry would be no better.
func (in *intake) decode(payload []byte, into any) bool {
	err := json.Unmarshal(payload, into)
	if err != nil {
		in.log.Warn("cannot read a payload", "error", err)
	}
	return err == nil
}
