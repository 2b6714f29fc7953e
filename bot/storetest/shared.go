package storetest

import "time"

var sharedTests = []func(*fixture){takeCountsInASlidingWindow, takeFollowsAChangingLimit, putKeepsValuesUntilReplaced}

// take returns the time to retry at, or zero if the use was counted.
func (f *fixture) take(key string, limit int, window time.Duration, now time.Time) time.Time {
	f.Helper()
	ok, retryAt, err := f.store.Take(f.Context(), key, limit, window, now)
	f.must(err)
	equal(f, "counted", ok, retryAt.IsZero())
	return retryAt
}

func (f *fixture) get(key string) []byte {
	f.Helper()
	value, err := f.store.Peer.Get(f.Context(), key)
	f.must(err)
	return value
}

func takeCountsInASlidingWindow(f *fixture) {
	var counted time.Time
	for _, step := range []struct{ now, want time.Time }{
		{start, counted},
		{start, counted},
		{at(20 * time.Second), counted},
		{at(30 * time.Second), at(time.Minute)},
		{at(time.Minute - time.Millisecond), at(time.Minute)},
		{at(time.Minute), counted},
		{at(time.Minute), counted},
		{at(time.Minute), at(80 * time.Second)},
	} {
		equal(f, "retry after "+step.now.Sub(start).String(), f.take("key", 3, time.Minute, step.now), step.want)
	}
	equal(f, "another key", f.take("other", 1, time.Minute, at(time.Minute)), counted)
}

func takeFollowsAChangingLimit(f *fixture) {
	for _, offset := range []time.Duration{0, 2 * time.Second, time.Second} { // replicas' clocks differ
		f.take("key", 3, time.Minute, at(offset))
	}
	now := at(5 * time.Second)
	equal(f, "limit 1", f.take("key", 1, time.Minute, now), at(62*time.Second))
	equal(f, "limit 2", f.take("key", 2, time.Minute, now), at(61*time.Second))
	equal(f, "limit 4", f.take("key", 4, time.Minute, now), time.Time{})
	ok, _, err := f.store.Take(f.Context(), "unused", 0, time.Minute, now)
	equal(f, "limit 0 is an error", !ok && err != nil, true)
}

func putKeepsValuesUntilReplaced(f *fixture) {
	equal(f, "nil at first", f.get("key") == nil, true)
	f.take("key", 1, time.Minute, start)
	for _, value := range [][]byte{[]byte("a"), {0, 0xff}, {}, nil, nil} {
		f.must(f.store.Put(f.Context(), "key", value))
		got := f.get("key")
		equal(f, "value", got, value)
		equal(f, "nil", got == nil, value == nil)
	}
}
