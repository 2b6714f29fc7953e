package discord

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/countersign/countersign/bot"
)

// retry repeats attempt until it succeeds, Discord refuses it for good, or ctx ends.
func retry(ctx context.Context, log *slog.Logger, what string, attempt func() error) error {
	return retryUntil(ctx, log, what, isRefused, attempt)
}

// insist repeats attempt until it succeeds or ctx ends.
func insist(ctx context.Context, log *slog.Logger, what string, attempt func() error) error {
	return retryUntil(ctx, log, what, func(error) bool { return false }, attempt)
}

func retryUntil(ctx context.Context, log *slog.Logger, what string, final func(error) bool, attempt func() error) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		err := attempt()
		if err == nil || final(err) || ctx.Err() != nil {
			return err
		}
		wait := pause
		if limit, ok := errors.AsType[*bot.RateLimitError](err); ok {
			wait = limit.Wait
		} else {
			log.Warn("will try again", "step", what, "error", err)
		}
		if !sleep(ctx, wait) {
			return err
		}
	}
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
