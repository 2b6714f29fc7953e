package slacktest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

type deliveries struct {
	requestURL string
	unacked    map[string]*delivery
	// parked events wait for a socket. Slack would spend their retries meanwhile; tests cannot wait that long.
	parked  []*delivery
	retries int
	settled signal
}

// delivery is one payload on its way to the app.
type delivery struct {
	id      string
	payload []byte
	// click is set for an interaction, which is never retried.
	click   *Click
	attempt int
	socket  *socket
	timer   *time.Timer
}

func (d *delivery) stopTimer() {
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}
}

// SendEventsTo makes the Server deliver by signed HTTP requests to this URL, in place of sockets.
func (s *Server) SendEventsTo(requestURL string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requestURL = requestURL
}

// SendEvent delivers any inner event, given as JSON.
func (s *Server) SendEvent(event string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emit(json.RawMessage(event))
}

// WaitAcked waits until every delivery so far has been acknowledged or given up.
func (s *Server) WaitAcked(ctx context.Context) error {
	return s.await(ctx, "acknowledgements", &s.settled, func() bool { return len(s.unacked) == 0 })
}

// Unacked counts the deliveries that still wait for an acknowledgement.
func (s *Server) Unacked() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.unacked)
}

// Retries counts the times that an event was not acknowledged in time.
func (s *Server) Retries() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.retries
}

const callbackFormat = `{"token":"legacy","team_id":"` + TeamID + `","context_team_id":"` + TeamID + `","api_app_id":"` + appID +
	`","event":%s,"type":"event_callback","event_id":%q,"event_time":%d,"authorizations":[{"enterprise_id":null,"team_id":"` +
	TeamID + `","user_id":"` + BotUserID + `","is_bot":true,"is_enterprise_install":false}],"is_ext_shared_channel":false}`

func (s *Server) emit(event any) {
	s.deliver(&delivery{payload: fmt.Appendf(nil, callbackFormat, encode(event), s.newID("Ev"), time.Now().Unix())})
}

func (s *Server) deliver(d *delivery) {
	d.id = s.newID("envelope-")
	s.unacked[d.id] = d
	s.attempt(d)
}

func (s *Server) attempt(d *delivery) {
	if s.closing.Err() != nil {
		return
	}
	if requestURL, attempt := s.requestURL, d.attempt; requestURL != "" {
		s.workers.Go(func() { s.request(requestURL, d, attempt) })
		return
	}
	if d.socket = s.nextSocket(); d.socket == nil {
		if d.click != nil {
			s.settle(d)
		} else {
			d.attempt = max(d.attempt, 1)
			s.parked = append(s.parked, d)
		}
		return
	}
	kind, reason := "events_api", ""
	if d.click != nil {
		kind = "interactive"
	}
	if d.attempt > 0 {
		reason = "timeout"
	}
	d.socket.send(fmt.Appendf(nil, `{"envelope_id":%q,"payload":%s,"type":%q,"accepts_response_payload":%t,"retry_attempt":%d,"retry_reason":%q}`,
		d.id, d.payload, kind, d.click != nil, d.attempt, reason))
	s.after(s.options.AckTimeout, d, s.retry)
}

// after runs next under the lock, unless the delivery has moved on by then.
func (s *Server) after(wait time.Duration, d *delivery, next func(*delivery)) {
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if d.timer == timer {
			next(d)
		}
	})
	d.timer = timer
}

func (s *Server) retry(d *delivery) {
	d.stopTimer()
	d.socket = nil
	if d.click != nil || d.attempt == 3 {
		s.settle(d)
		return
	}
	s.retries++
	if d.attempt++; d.attempt == 1 {
		s.attempt(d)
		return
	}
	wait := s.options.Minute
	if d.attempt == 3 {
		wait *= 5
	}
	s.after(wait, d, s.attempt)
}

// retryLostWith resends, in order and at once, what a closed socket left unacknowledged.
func (s *Server) retryLostWith(k *socket) {
	var lost []*delivery
	for _, d := range s.unacked {
		if d.socket == k {
			lost = append(lost, d)
		}
	}
	slices.SortFunc(lost, func(a, b *delivery) int { return cmp.Compare(a.id, b.id) })
	for _, d := range lost {
		d.attempt = 0
		s.retry(d)
	}
}

func (s *Server) sendParked() {
	parked := s.parked
	s.parked = nil
	for _, d := range parked {
		if s.unacked[d.id] != nil {
			s.attempt(d)
		}
	}
}

func (s *Server) acknowledge(id string, response []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d := s.unacked[id]; d != nil {
		if d.click != nil {
			d.click.acked, d.click.response = true, response
		}
		s.settle(d)
	}
}

func (s *Server) settle(d *delivery) {
	d.stopTimer()
	delete(s.unacked, d.id)
	if d.click != nil {
		d.click.settled = true
		d.click.changed.notify()
	}
	if len(s.unacked) == 0 {
		s.settled.notify()
	}
}

func (s *Server) request(requestURL string, d *delivery, attempt int) {
	ctx, cancel := context.WithTimeout(s.closing, s.options.AckTimeout)
	defer cancel()
	body, contentType := d.payload, "application/json"
	if d.click != nil {
		body, contentType = []byte("payload="+url.QueryEscape(string(body))), "application/x-www-form-urlencoded"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, requestURL, bytes.NewReader(body))
	if err != nil {
		panic("slacktest: " + err.Error())
	}
	request.Header = Sign(body, time.Now())
	request.Header.Set("Content-Type", contentType)
	if attempt > 0 {
		request.Header.Set("X-Slack-Retry-Num", strconv.Itoa(attempt))
		request.Header.Set("X-Slack-Retry-Reason", "http_error")
	}
	if response, err := s.http.Client().Do(request); err == nil {
		defer response.Body.Close()
		if answer, err := io.ReadAll(response.Body); err == nil && response.StatusCode/100 == 2 {
			s.acknowledge(d.id, answer)
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retry(d)
}

// Sign gives the headers with which Slack would send this body at that time.
func Sign(body []byte, at time.Time) http.Header {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(SigningSecret))
	mac.Write([]byte("v0:" + timestamp + ":"))
	mac.Write(body)
	return http.Header{
		"X-Slack-Request-Timestamp": {timestamp},
		"X-Slack-Signature":         {"v0=" + hex.EncodeToString(mac.Sum(nil))},
	}
}
