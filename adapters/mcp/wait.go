package mcp

import (
	"context"
	"fmt"
	"time"
)

// signal wakes one waiter. Raising it never blocks, and repeats count once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

// pause waits for the delay, the end of ctx or early, whichever comes first.
func pause(ctx context.Context, delay time.Duration, early <-chan struct{}) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	case <-early:
	}
}

// timeoutError says how long a server was given.
type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("no answer within %s", time.Duration(e)) }

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

func withLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, timeoutError(limit))
}
