package lanes_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/countersign/countersign/internal/lanes"
)

func TestJobsOfOneKeyRunInOrder(t *testing.T) {
	dispatcher := lanes.New(8)
	var got [5][]int
	for n := range 1000 {
		key := n % len(got)
		if err := dispatcher.Go(t.Context(), strconv.Itoa(key), func() { got[key] = append(got[key], n) }); err != nil {
			t.Fatal(err)
		}
	}
	dispatcher.Drain()
	for key, order := range got {
		if len(order) != 200 || !slices.IsSorted(order) {
			t.Errorf("key %d ran %v", key, order)
		}
	}
}

func TestASlowKeyHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dispatcher := lanes.New(2)
		otherRan := make(chan struct{})
		err := errors.Join(
			dispatcher.Go(t.Context(), "slow", func() { <-otherRan }),
			dispatcher.Go(t.Context(), "other", func() { close(otherRan) }),
		)
		if err != nil {
			t.Fatal(err)
		}
		dispatcher.Drain()
	})
}

func TestAFullDispatcherBlocksUntilTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dispatcher := lanes.New(1)
		release := make(chan struct{})
		if err := dispatcher.Go(t.Context(), "a", func() { <-release }); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() { result <- dispatcher.Go(ctx, "b", func() { t.Error("a dropped job ran") }) }()
		synctest.Wait()
		if len(result) > 0 {
			t.Fatal("Go did not block")
		}
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		close(release)
		dispatcher.Drain()
	})
}
