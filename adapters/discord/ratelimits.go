package discord

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/bot"
)

// rateLimits is a transport that turns a 429 into a *bot.RateLimitError, and gives the same error
// without sending while a route is known to be used up: Discord bans addresses that collect 429s.
type rateLimits struct {
	next     http.RoundTripper
	basePath string

	mu     sync.Mutex
	global time.Time
	// spent holds only the routes that are used up, with when each refills.
	spent map[string]time.Time
}

func newRateLimits(next http.RoundTripper, basePath string) *rateLimits {
	return &rateLimits{next: next, basePath: basePath, spent: map[string]time.Time{}}
}

func (l *rateLimits) RoundTrip(request *http.Request) (*http.Response, error) {
	path := strings.TrimPrefix(request.URL.Path, l.basePath)
	route := routeOf(request.Method, path)
	exempt := strings.HasPrefix(path, "interactions/") || strings.HasPrefix(path, "webhooks/")
	if err := l.check(route, exempt); err != nil {
		return nil, err
	}
	response, err := l.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusTooManyRequests {
		defer response.Body.Close()
		limit := readLimit(response)
		l.note(route, limit)
		return nil, limit
	}
	if response.Header.Get("X-Ratelimit-Remaining") == "0" {
		l.note(route, &bot.RateLimitError{Wait: seconds(response.Header.Get("X-Ratelimit-Reset-After")), ChannelOnly: true})
	}
	return response, nil
}

// routeOf keeps the first id of a path, the only one by which Discord tells buckets apart.
func routeOf(method, path string) string {
	var route strings.Builder
	route.Grow(len(method) + len(path) + 1)
	route.WriteString(method)
	depth := 0
	for segment := range strings.SplitSeq(path, "/") {
		if depth++; depth <= 2 || strings.Trim(segment, "0123456789") != "" {
			route.WriteByte('/')
			route.WriteString(segment)
		}
	}
	return route.String()
}

func (l *rateLimits) check(route string, exemptFromGlobal bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if wait := time.Until(l.global); wait > 0 && !exemptFromGlobal {
		return &bot.RateLimitError{Wait: wait}
	}
	if wait := time.Until(l.spent[route]); wait > 0 {
		return &bot.RateLimitError{Wait: wait, ChannelOnly: true}
	}
	return nil
}

func (l *rateLimits) note(route string, limit *bot.RateLimitError) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !limit.ChannelOnly {
		l.global = now.Add(limit.Wait)
		return
	}
	maps.DeleteFunc(l.spent, func(_ string, refill time.Time) bool { return refill.Before(now) })
	l.spent[route] = now.Add(limit.Wait)
}

func readLimit(response *http.Response) *bot.RateLimitError {
	var body struct {
		RetryAfter json.Number `json:"retry_after"`
		Global     bool        `json:"global"`
	}
	// A 429 that is not JSON comes from Discord's edge, and covers every route.
	fromEdge := json.NewDecoder(io.LimitReader(response.Body, 4096)).Decode(&body) != nil
	return &bot.RateLimitError{
		Wait:        cmp.Or(seconds(body.RetryAfter.String()), seconds(response.Header.Get("Retry-After")), time.Second),
		ChannelOnly: !fromEdge && !body.Global && response.Header.Get("X-Ratelimit-Global") == "",
	}
}

func seconds(text string) time.Duration {
	value, _ := strconv.ParseFloat(text, 64) // absent is 0
	return time.Duration(max(value, 0) * float64(time.Second))
}
