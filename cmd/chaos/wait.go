//go:build linux

package main

import (
	"context"
	"fmt"
	"time"
)

// patience is how long anything may take. It is far beyond any fault, so that a busy machine fails nothing.
const patience = 2 * time.Minute

// pause reports whether the whole time passed before ctx ended.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// until polls for something in another process, which sends no event.
func until(ctx context.Context, what string, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !holds() {
		if !pause(ctx, 100*time.Millisecond) {
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		}
	}
	return nil
}
