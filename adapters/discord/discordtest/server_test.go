package discordtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

// post sends a message as a careless bot might, and gives the status and Discord's code.
func post(t *testing.T, s *Server, channelID, body string) string {
	t.Helper()
	request, _ := http.NewRequest(http.MethodPost, s.APIURL()+"v10/channels/"+channelID+"/messages", strings.NewReader(body))
	request.Header = http.Header{"Authorization": {"Bot " + BotToken}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var answer failure
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(response.StatusCode, answer.Code)
}

func TestRefusesWhatDiscordRefuses(t *testing.T) {
	s := New(Options{})
	defer s.Close()
	general, button := s.AddChannel("general"), `{"type":2,"style":1,"label":"a","custom_id":"same"}`
	long := `{"description":"` + strings.Repeat("x", 3001) + `"}`
	for body, want := range map[string]string{
		`{"content":"` + strings.Repeat("😀", 2000) + `"}`: "200 0",
		`{"content":"` + strings.Repeat("x", 2001) + `"}`: "400 50035",
		`{"content":" "}`: "400 50006",
		`{"content":"x","nonce":"` + strings.Repeat("n", 26) + `"}`:                "400 50035",
		`{"embeds":[` + long + `,` + long + `]}`:                                   "400 50035",
		`{"components":[{"type":1,"components":[` + button + `,` + button + `]}]}`: "400 50035",
	} {
		if got := post(t, s, general, body); got != want {
			t.Errorf("%.60s: got %s, want %s", body, got, want)
		}
	}
	if got := len(s.Violations()); got != 4 {
		t.Errorf("%d violations, want 4", got)
	}
}

func TestRecordsPingsAndUnfurls(t *testing.T) {
	s := New(Options{})
	defer s.Close()
	general := s.AddChannel("general")
	const content = `{"content":"@here <@&1> <@2> https://example.com"`
	post(t, s, general, content+`,"flags":4,"allowed_mentions":{"parse":[]}}`)
	post(t, s, general, content+`,"allowed_mentions":{"parse":null}}`)
	id := s.Thread(general).BotMessages()[1].ID
	if got, want := fmt.Sprint(s.Pings(), s.Unfurls()), fmt.Sprintf("[{%s everyone} {%[1]s 1} {%[1]s 2}] [https://example.com]", id); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSixthSendToAChannelIsThrottled(t *testing.T) {
	s := New(Options{RateLimits: true, Minute: time.Hour})
	defer s.Close()
	general := s.AddChannel("general")
	for range 6 {
		post(t, s, general, `{"content":"x"}`)
	}
	if sent := len(s.Thread(general).BotMessages()); sent != 5 || s.Throttled() != 1 {
		t.Errorf("%d sent and %d throttled, want 5 and 1", sent, s.Throttled())
	}
}

func TestResumeNeedsTheResumeURLAndALoginThatWasNotClosed(t *testing.T) {
	for name, c := range map[string]struct {
		closeCode int
		path      string
		wantOp    int
	}{
		"proper":           {4000, "/resume/", 0},
		"closed with 1000": {1000, "/resume/", 9},
		"first address":    {4000, "/gateway/", 9},
	} {
		s := New(Options{})
		defer s.Close()
		var reply struct {
			Op int
			D  json.RawMessage
		}
		login := func(path string, op int, with credentials) *websocket.Conn {
			conn, _, err := websocket.DefaultDialer.Dial(s.socketURL(path)+"?v=10&encoding=json", nil) //nolint:bodyclose // a handshake has no body
			if err != nil || conn.ReadJSON(&reply) != nil || conn.WriteJSON(object{"op": op, "d": with}) != nil || conn.ReadJSON(&reply) != nil {
				t.Fatalf("%s: could not log in: %v", name, err)
			}
			t.Cleanup(func() { _ = conn.Close() })
			return conn
		}
		ready := credentials{Token: BotToken, Seq: 1}
		conn := login("/gateway/", 2, ready)
		if json.Unmarshal(reply.D, &ready) != nil ||
			conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(c.closeCode, "")) != nil || s.WaitSockets(t.Context(), 0) != nil {
			t.Fatalf("%s: could not close", name)
		}
		if login(c.path, 6, ready); reply.Op != c.wantOp {
			t.Errorf("%s: got op %d, want %d", name, reply.Op, c.wantOp)
		}
	}
}
