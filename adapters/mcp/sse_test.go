package mcp

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEventsAreFoundHoweverTheStreamIsCut(t *testing.T) {
	const stream = "event: message\r\ndata: {\"a\":\r\n: a comment\r\ndata: 1}\r\n\r\ndata:[]\n\ndata: unfinished"
	for _, reader := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
		var events []string
		passed, err := io.ReadAll(&eventTap{ReadCloser: io.NopCloser(reader), onData: func(data []byte) { events = append(events, string(data)) }})
		if err != nil || string(passed) != stream || !slices.Equal(events, []string{`{"a":1}`, "[]"}) {
			t.Errorf("found %q and passed on %q, %v", events, passed, err)
		}
	}
}
