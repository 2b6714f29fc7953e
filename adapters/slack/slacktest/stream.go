package slacktest

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
	"unicode/utf8"
)

const maxStreamBytesWithTasks = 10600

// Task is a step shown in a streamed message.
type Task struct {
	ID      string `json:"id"`
	Title   string `json:"title"`
	Status  string `json:"status"`
	Details string `json:"details"`
	Output  string `json:"output"`
	// After is how many bytes of Markdown came before it.
	After int `json:"-"`
}

type stream struct {
	markdown string
	tasks    []Task
	// mode is the argument by which content first came: chunks or markdown_text.
	mode    string
	expires time.Time
	// ended is the error that further calls get.
	ended refusal
}

func (m *message) streamIsOpen() bool {
	if m.stream == nil {
		return false
	}
	if time.Now().After(m.stream.expires) {
		m.endStream("message_not_in_streaming_state")
	}
	return m.stream.ended == ""
}

func (m *message) endStream(why refusal) {
	if m.stream != nil && m.stream.ended == "" {
		m.stream.ended = why
		last := m.Revision
		last.Streaming = false
		m.show(last)
	}
}

// ExpireStreams ends the thread's open streams, as Slack does after about five minutes.
func (t *Thread) ExpireStreams() {
	t.server.mu.Lock()
	defer t.server.mu.Unlock()
	for _, m := range t.messages {
		m.endStream("message_not_in_streaming_state")
	}
}

// extended is the stream with a call's content added.
func (st stream) extended(p params) (*stream, error) {
	if p["chunks"] != "" && p["markdown_text"] != "" {
		return nil, refusal("cannot_provide_both_markdown_text_and_chunks")
	}
	for _, mode := range []string{"chunks", "markdown_text"} {
		if p[mode] != "" {
			if st.mode = cmp.Or(st.mode, mode); st.mode != mode {
				return nil, refusal("streaming_mode_mismatch")
			}
		}
	}
	var chunks []struct {
		Type string `json:"type"`
		Text string `json:"text"`
		Task
	}
	if p["chunks"] != "" && (json.Unmarshal([]byte(p["chunks"]), &chunks) != nil || chunks == nil) {
		return nil, refusal("invalid_chunks")
	}
	st.markdown += p["markdown_text"]
	st.tasks = slices.Clone(st.tasks)
	for _, chunk := range chunks {
		switch {
		case chunk.Type == "markdown_text":
			st.markdown += chunk.Text
		case chunk.Type == "task_update" && chunk.valid():
			st.merge(chunk.Task)
		case chunk.Type != "plan_update":
			return nil, refusal("invalid_chunks")
		}
	}
	size := len(st.markdown)
	for _, task := range st.tasks {
		size += len(task.Title) + len(task.Details) + len(task.Output)
	}
	if utf8.RuneCountInString(st.markdown) > maxMarkdown || len(st.tasks) > 0 && size > maxStreamBytesWithTasks {
		return nil, refusal("msg_too_long")
	}
	return &st, nil
}

func (t Task) valid() bool {
	return within(t.ID, 1, 256) && within(t.Title, 1, 256) && within(t.Details, 0, 256) && within(t.Output, 0, 256) &&
		slices.Contains([]string{"pending", "in_progress", "complete", "error"}, t.Status)
}

func (st *stream) merge(task Task) {
	i := slices.IndexFunc(st.tasks, func(known Task) bool { return known.ID == task.ID })
	if i < 0 {
		task.After = len(st.markdown)
		st.tasks = append(st.tasks, task)
		return
	}
	old := st.tasks[i]
	task.Details, task.Output, task.After = cmp.Or(task.Details, old.Details), cmp.Or(task.Output, old.Output), old.After
	st.tasks[i] = task
}

func (s *Server) showStream(m *message, st *stream) {
	c := &content{text: st.markdown, blocks: richText(st.markdown), richOnly: len(st.tasks) == 0}
	c.Tasks, c.Streaming = st.tasks, st.ended == ""
	c.addMarkdown(st.markdown)
	for _, task := range st.tasks {
		c.scan(task.Title+"\n"+task.Details+"\n"+task.Output, true)
	}
	m.stream = st
	s.fill(m, c)
}

func (s *Server) startStream(p params) (object, error) {
	channel, err := s.writableChannel(p["channel"])
	if err != nil {
		return nil, err
	}
	root := channel.root(p["thread_ts"])
	switch {
	case s.options.NoStreaming:
		return nil, refusal("channel_type_not_supported")
	case root == nil:
		return nil, refusal("invalid_thread_ts")
	case channel.kind != "im" && p["recipient_user_id"] == "":
		return nil, refusal("missing_recipient_user_id")
	case channel.kind != "im" && p["recipient_team_id"] == "":
		return nil, refusal("missing_recipient_team_id")
	}
	st, err := stream{expires: time.Now().Add(5 * s.options.Minute)}.extended(p)
	if err != nil {
		return nil, err
	}
	m := s.add(channel, root, BotUserID)
	m.noUnfurls = true
	s.showStream(m, st)
	s.announce(m, "")
	return object{"channel": m.Channel, "ts": m.TS}, nil
}

func (s *Server) continueStream(p params, ended refusal) (*message, error) {
	m, err := s.ownMessage(p, "message_not_owned_by_app")
	switch {
	case err != nil:
		return nil, err
	case m.stream == nil:
		return nil, refusal("message_not_in_streaming_state")
	case !m.streamIsOpen():
		return nil, m.stream.ended
	}
	st, err := m.stream.extended(p)
	if err != nil {
		return nil, err
	}
	st.ended = ended
	s.showStream(m, st)
	return m, nil
}

func (s *Server) appendStream(p params) (object, error) {
	if p["markdown_text"] == "" && (p["chunks"] == "" || p["chunks"] == "[]") {
		return nil, refusal("no_text")
	}
	m, err := s.continueStream(p, "")
	if err != nil {
		return nil, err
	}
	return object{"channel": m.Channel, "ts": m.TS}, nil
}

func (s *Server) stopStream(p params) (object, error) {
	m, err := s.continueStream(p, "message_not_in_streaming_state")
	if err != nil {
		return nil, err
	}
	m.tag(p["metadata"])
	if m.parent.session.Status != "" {
		m.parent.session.Status = cmp.Or(p["session_status"], "active")
	}
	s.announceChange(m)
	return s.describe(m), nil
}
