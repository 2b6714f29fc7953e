package console

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/countersign/countersign/adapters/web"
	"github.com/countersign/countersign/bot"
)

// longPoll is how long the chat page's request for news stays open.
const longPoll = 25 * time.Second

type chatView struct {
	web.View
	// Known is the version that the page has. Entries no newer than that are sent empty.
	Known       int
	Suggestions []string
	Problem     string
}

func (c *Console) openChat() (*web.Chat, error) {
	c.opening.Do(func() {
		var chat *web.Chat
		chat, c.noChat = c.options.OpenChat()
		c.chat.Store(chat)
	})
	return c.chat.Load(), c.noChat
}

func (c *Console) chatPage(w http.ResponseWriter, _ *http.Request) error {
	chat, err := c.openChat()
	if err != nil {
		return c.page(w, "chat", "Chat", chatView{Problem: c.options.Secrets.Scrub(err.Error())})
	}
	return c.page(w, "chat", "Chat", chatView{View: chat.View(), Suggestions: c.options.Suggestions})
}

func (c *Console) withChat(handle func(*web.Chat, http.ResponseWriter, *http.Request) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.ParseForm() != nil {
			return refusal{http.StatusBadRequest, "That is too long, or is not a form."}
		}
		chat, err := c.openChat()
		if err == nil {
			err = handle(chat, w, r)
		}
		if errors.Is(err, web.ErrNotShown) {
			return refusal{http.StatusForbidden, "That button is not on a card of this chat, so nothing has changed."}
		}
		return err
	}
}

func (c *Console) chatLog(chat *web.Chat, w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), longPoll)
	defer cancel()
	known := count(r, "known")
	return c.render(w, http.StatusOK, "chat", "log", chatView{View: chat.Await(ctx, known), Known: known, Suggestions: c.options.Suggestions})
}

func say(chat *web.Chat, _ http.ResponseWriter, r *http.Request) error {
	text := strings.TrimSpace(r.PostForm.Get("text"))
	if text == "" {
		return refusal{http.StatusBadRequest, "Write a message first."}
	}
	return chat.Say(r.Context(), text)
}

// click answers with a dialog, or with nothing.
func (c *Console) click(chat *web.Chat, w http.ResponseWriter, r *http.Request) error {
	form, err := chat.Click(r.Context(), bot.Token(r.PostForm.Get("button")))
	if form == nil || err != nil {
		return err
	}
	return c.render(w, http.StatusOK, "chat", "dialog", form)
}

// submit takes a dialog's fields as "id" and "value" in turn, and answers with its problems.
func submit(chat *web.Chat, w http.ResponseWriter, r *http.Request) error {
	ids, typed := r.PostForm["id"], r.PostForm["value"]
	if len(ids) == 0 || len(ids) != len(typed) {
		return refusal{http.StatusBadRequest, "The dialog is incomplete."}
	}
	values := make([]bot.FormValue, len(ids))
	for i, id := range ids {
		values[i] = bot.FormValue{ID: id, Value: typed[i]}
	}
	problems, err := chat.Submit(r.Context(), bot.Token(r.PostForm.Get("button")), values)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(append([]bot.FormProblem{}, problems...))
}

func startOver(chat *web.Chat, _ http.ResponseWriter, r *http.Request) error {
	chat.StartOver(r.Context())
	return nil
}
