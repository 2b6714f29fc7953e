package slacktest

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
)

// Session is what the agent surface shows above a thread.
type Session struct{ Status, Title string }

// OpenHome opens the app's Home tab and waits until the app has published it afresh.
func (s *Server) OpenHome(ctx context.Context, user string) (Message, error) {
	s.openTab(user, "home")
	return s.WaitHome(ctx, user, "")
}

// WaitHome waits until a user's Home tab holds text.
func (s *Server) WaitHome(ctx context.Context, user, text string) (home Message, err error) {
	u := s.user(user)
	err = s.await(ctx, "the Home tab", &u.changed, func() bool {
		if u.home != nil {
			home = *u.home
		}
		return u.home != nil && strings.Contains(home.Text, text)
	})
	return home, err
}

// OpenMessages opens the app's Messages tab.
func (s *Server) OpenMessages(user string) { s.openTab(user, "messages") }

// WaitPrompts waits until a user is offered suggested prompts, and returns the messages they send.
func (s *Server) WaitPrompts(ctx context.Context, user string) (prompts []string, err error) {
	u := s.user(user)
	err = s.await(ctx, "suggested prompts", &u.changed, func() bool {
		prompts = u.prompts
		return prompts != nil
	})
	return prompts, err
}

func (s *Server) user(id string) *user {
	s.mu.Lock()
	defer s.mu.Unlock()
	return mustHave(s.users, id)
}

func (s *Server) openTab(user, tab string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := mustHave(s.users, user)
	u.home = nil
	s.emit(object{"type": "app_home_opened", "user": user, "channel": s.directChannel(u).id, "tab": tab, "event_ts": s.newTS()})
}

// WaitStatus waits until the thread's agent session has a status such as "processing" or "active".
func (t *Thread) WaitStatus(ctx context.Context, status string) (session Session, err error) {
	err = t.server.await(ctx, "the status "+status, &t.changed, func() bool {
		session = t.session
		return session.Status == status
	})
	return session, err
}

// PressStop presses the agent surface's stop button, which also ends the thread's streams.
func (t *Thread) PressStop(user string) {
	s := t.server
	s.mu.Lock()
	defer s.mu.Unlock()
	streams := []string{}
	for _, m := range t.messages {
		if m.streamIsOpen() {
			m.endStream("stopped_by_user")
			streams = append(streams, m.TS)
		}
	}
	s.emit(object{
		"type": "agent_session_stopped", "channel": t.Channel, "thread_ts": t.TS, "user": user,
		"streaming_message_ts": streams, "event_ts": s.newTS(),
	})
}

func (s *Server) publishView(p params) (object, error) {
	u := s.users[p["user_id"]]
	if u == nil {
		return nil, refusal("invalid_arguments")
	}
	_, c, err := s.readView(p["view"], "home")
	if err != nil {
		return nil, err
	}
	u.home = &Message{From: BotUserID, Revision: c.revision()}
	u.changed.notify()
	return object{"view": object{"id": "V0HOME"}}, nil
}

func (s *Server) setStatus(p params) (object, error) {
	if !s.options.Agent {
		return nil, refusal("feature_disabled")
	}
	c, err := s.joinedChannel(p["channel_id"])
	if err != nil {
		return nil, err
	}
	root := c.root(p["thread_ts"])
	switch {
	case root == nil:
		return nil, refusal("thread_ts_required")
	case !slices.Contains([]string{"processing", "active", "suspended", "closed"}, p["status"]):
		return nil, refusal("invalid_status")
	case !within(p["title"], 0, 200):
		return nil, refusal("invalid_arguments")
	}
	t := s.threadUnder(root)
	t.session = Session{Status: p["status"], Title: cmp.Or(t.session.Title, p["title"])}
	t.changed.notify()
	return object{"status": p["status"]}, nil
}

// setLegacyStatus accepts the free-text status that other clients still send. Nothing shows it.
func (s *Server) setLegacyStatus(p params) (object, error) {
	_, err := s.joinedChannel(p["channel_id"])
	return nil, err
}

func (s *Server) setPrompts(p params) (object, error) {
	if !s.options.Agent {
		return nil, refusal("not_agent_app")
	}
	c := s.channels[p["channel_id"]]
	if c == nil || c.kind != "im" {
		return nil, refusal("channel_not_found")
	}
	var prompts []struct{ Title, Message string }
	if json.Unmarshal([]byte(p["prompts"]), &prompts) != nil || len(prompts) > 4 {
		return nil, refusal("invalid_arguments")
	}
	u := s.users[c.members[0]]
	u.prompts = nil
	for _, prompt := range prompts {
		u.prompts = append(u.prompts, prompt.Message)
	}
	u.changed.notify()
	return nil, nil
}
