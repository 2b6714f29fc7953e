package openai

import (
	"bufio"
	"bytes"
	"io"
	"net/http"

	"github.com/countersign/countersign/adapters/models/wire"
)

const maxEventBytes = 4 << 20

// eventDoer is go-openai's HTTPDoer.
type eventDoer struct{ *wire.Doer }

func (d eventDoer) Do(request *http.Request) (*http.Response, error) {
	response, err := d.Doer.Do(request)
	if err == nil {
		response.Body = newEvents(response.Body.(*wire.Body))
	}
	return response, err
}

// events passes on only the data lines of a response, because RecvRaw loses an error event that
// follows a comment, gives up after 300 lines without data, drops a last line that has no newline,
// reads a line of any length, and takes a plain JSON answer for an empty stream.
type events struct {
	body    *wire.Body
	lines   *bufio.Scanner
	pending bytes.Buffer
	started bool
	// document is set when the response is one JSON value and no stream.
	document bool
	done     bool
}

func newEvents(body *wire.Body) *events {
	e := &events{body: body, lines: bufio.NewScanner(body)}
	e.lines.Buffer(make([]byte, 1<<10), maxEventBytes)
	return e
}

func (e *events) Read(p []byte) (int, error) {
	if e.pending.Len() == 0 {
		if err := e.next(); err != nil {
			return 0, err
		}
	}
	return e.pending.Read(p)
}

func (e *events) next() error {
	e.pending.WriteString("data:")
	for e.lines.Scan() && e.pending.Len() <= maxEventBytes {
		line := bytes.TrimSpace(e.lines.Bytes())
		if len(line) == 0 {
			continue
		}
		if !e.started {
			e.started, e.document = true, line[0] == '{' || line[0] == '['
		}
		if e.document {
			e.add(line)
			continue
		}
		// After a failed read, the scanner still yields the part of a line that it has.
		if payload, ok := bytes.CutPrefix(line, []byte("data:")); ok && len(payload) > 0 && e.lines.Err() == nil {
			payload = bytes.TrimSpace(payload)
			e.done = string(payload) == "[DONE]" || bytes.HasPrefix(payload, []byte(`{"type":"response.completed"`))
			e.add(payload)
			return e.pending.WriteByte('\n')
		}
	}
	err := e.lines.Err()
	switch {
	case err == bufio.ErrTooLong, e.pending.Len() > maxEventBytes: //nolint:errorlint // the scanner returns it bare
		err = &wire.Failure{Kind: wire.TooLarge, Detail: "one event is larger than 4 MiB"}
	case err == nil && e.document:
		e.document = false
		return e.pending.WriteByte('\n')
	case err == nil:
		err = io.EOF
	}
	e.pending.Reset()
	return err
}

// add puts a space into `{"error":`, which RecvRaw would otherwise keep to itself.
func (e *events) add(payload []byte) {
	if rest, ok := bytes.CutPrefix(payload, []byte("{")); ok && e.pending.Len() == len("data:") {
		e.pending.WriteString("{ ")
		payload = rest
	}
	e.pending.Write(payload)
}

func (e *events) Close() error {
	if e.done {
		e.body.Drain()
	}
	return e.body.Close()
}
