package discordtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	nonceWindow = 2 * time.Minute
	fileLimit   = 10 << 20
)

func missingPermissions() *failure { return fail(http.StatusForbidden, 50013, "Missing Permissions") }
func unknownMessage() *failure     { return fail(http.StatusNotFound, 10008, "Unknown Message") }
func threadArchived() *failure     { return fail(http.StatusBadRequest, 50083, "Thread is archived") }
func wrongChannelType() *failure {
	return fail(http.StatusBadRequest, 50024, "Cannot execute action on this channel type")
}

func (s *Server) maySend(c *channel) *failure {
	switch {
	case c.Type == Forum:
		return wrongChannelType()
	case c.person != nil && c.person.refusesDMs:
		return fail(http.StatusForbidden, 50007, "Cannot send messages to this user")
	case c.isThread() && !s.botMay(c, SendInThreads), !c.isThread() && !s.botMay(c, SendMessages):
		return missingPermissions()
	}
	return nil
}

func (s *Server) typing(r *request) any {
	if refused := s.maySend(r.channel); refused != nil {
		return refused
	}
	r.channel.typing++
	s.changed(r.channel.id)
	return nil
}

func (s *Server) createMessage(r *request) any {
	d, refused := readDraft(r)
	if refused = cmp.Or(refused, s.maySend(r.channel)); refused != nil {
		return refused
	}
	if earlier := s.nonces[d.Nonce]; d.EnforceNonce && earlier != nil && time.Since(earlier.Timestamp) < nonceWindow {
		if earlier.deleted {
			return unknownMessage()
		}
		return earlier
	}
	if len(d.Embeds) > 0 && !s.botMay(r.channel, EmbedLinks) || len(d.files) > 0 && !s.botMay(r.channel, AttachFiles) {
		return missingPermissions()
	}
	m := s.newMessage(r.channel, s.users[BotUserID])
	if d.Reference != nil {
		switch to := s.messages[d.Reference.MessageID]; {
		case !s.botMay(r.channel, ReadHistory):
			return fail(http.StatusBadRequest, 160002, "Cannot reply without permission to read message history")
		case to != nil && to.channel == r.channel:
			m.refer(typeReply, to)
		case d.Reference.FailIfNotExists == nil || *d.Reference.FailIfNotExists:
			return invalid("message_reference names an unknown message")
		}
	}
	s.attach(m, d.files)
	if refused := s.apply(d, m); refused != nil {
		return refused
	}
	if d.Nonce != "" {
		s.nonces[d.Nonce] = m
	}
	s.publish(m)
	return m
}

func readDraft(r *request) (d draft, refused *failure) {
	kind, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // any other type is refused below
	body := r.body
	if kind == "multipart/form-data" {
		parts := multipart.NewReader(bytes.NewReader(r.body), parameters["boundary"])
		for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
			data, _ := io.ReadAll(part) // it is in memory
			if part.FormName() == "payload_json" {
				body = data
			} else if len(data) > fileLimit {
				return d, fail(http.StatusRequestEntityTooLarge, 40005, "Request entity too large")
			} else if strings.HasPrefix(part.FormName(), "files[") {
				d.files = append(d.files, File{part.FileName(), part.Header.Get("Content-Type"), data})
			}
		}
	} else if kind != "application/json" {
		return d, invalid("the body must be JSON or a form")
	}
	if err := json.Unmarshal(body, &d); err != nil {
		return d, invalid("%v", err)
	}
	return d, nil
}

func (s *Server) withMessage(handle func(*request, *message) any) handler {
	return func(r *request) any {
		m := s.messages[r.PathValue("message")]
		if m == nil || m.channel != r.channel {
			return unknownMessage()
		}
		return handle(r, m)
	}
}

func (s *Server) getMessage(r *request, m *message) any {
	if !s.botMay(r.channel, ReadHistory) {
		return missingPermissions()
	}
	return m
}

func (s *Server) editMessage(r *request, m *message) any {
	d, refused := readDraft(r)
	switch {
	case refused != nil:
		return refused
	case m.Author.ID != BotUserID:
		return fail(http.StatusForbidden, 50005, "Cannot edit a message authored by another user")
	case r.channel.archived:
		return threadArchived()
	}
	if refused := s.update(d, m); refused != nil {
		return refused
	}
	return m
}

func (s *Server) update(d draft, m *message) *failure {
	if refused := s.apply(d, m); refused != nil {
		return refused
	}
	if m.revise(); m.Flags&flagEphemeral == 0 {
		s.emit("MESSAGE_UPDATE", m)
	}
	return nil
}

func (s *Server) deleteMessage(r *request, m *message) any {
	switch {
	case m.Author.ID != BotUserID:
		return missingPermissions()
	case r.channel.archived:
		return threadArchived()
	}
	m.deleted = true
	delete(s.messages, m.ID)
	at := r.channel.position(number(m.ID))
	r.channel.messages = slices.Delete(r.channel.messages, at, at+1)
	s.dispatch(r.channel.guild, "MESSAGE_DELETE", object{"id": m.ID, "channel_id": m.ChannelID})
	s.changed(m.ChannelID)
	return nil
}

// position is the index of the first message whose id is at least this.
func (c *channel) position(id uint64) int {
	at, _ := slices.BinarySearchFunc(c.messages, id, func(m *message, id uint64) int { return cmp.Compare(number(m.ID), id) })
	return at
}

func (s *Server) listMessages(r *request) any {
	limit, query, c := queryInt(r, "limit", 50), r.URL.Query(), r.channel
	if limit < 1 || limit > 100 || query.Has("before") && query.Has("after") {
		return invalid("limit must be 1 to 100, with only one of before and after")
	}
	page := []*message{}
	if !s.botMay(c, ReadHistory) {
		return page
	}
	end := len(c.messages)
	if query.Has("before") {
		end = c.position(number(query.Get("before")))
	}
	start := max(end-limit, 0)
	if query.Has("after") {
		start = c.position(number(query.Get("after")) + 1)
		end = min(start+limit, end)
	}
	page = append(page, c.messages[start:end]...)
	slices.Reverse(page)
	return page
}

func (s *Server) createThread(r *request, starter *message) any {
	var body struct {
		Name    string `json:"name"`
		Archive int    `json:"auto_archive_duration"`
	}
	switch {
	case json.Unmarshal(r.body, &body) != nil || !within(strings.TrimSpace(body.Name), 1, 100):
		return invalid("name must have 1 to 100 characters")
	case !slices.Contains([]int{0, 60, 1440, 4320, 10080}, body.Archive):
		return invalid("auto_archive_duration is not one of the choices")
	case r.channel.Type != Text && r.channel.Type != Announcement:
		return wrongChannelType()
	case !s.botMay(r.channel, CreateThreads):
		return missingPermissions()
	case s.channels[starter.ID] != nil:
		return fail(http.StatusBadRequest, 160004, "A thread has already been created for this message")
	}
	return s.startThread(starter, body.Name).wire()
}
