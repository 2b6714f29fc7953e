// Package console is the operator's web pages. All but the chat page only read the store.
package console

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/adapters/web"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/secret"
)

// DefaultAddress is where the console listens unless told otherwise.
const DefaultAddress = "127.0.0.1:8081"

//go:embed assets templates
var files embed.FS

// Options are a Console's parts.
type Options struct {
	Store bot.Store
	// StoreName tells the operator which store this is. It holds no password.
	StoreName string
	// People are the names that stand for several accounts.
	People map[string][]agent.PersonID
	// OpenChat is called once, when the chat page is first opened. Its error is shown there.
	OpenChat func() (*web.Chat, error)
	// Suggestions are offered on an empty chat page.
	Suggestions []string
	Secrets     *secret.Scrubber
	Log         *slog.Logger
}

// Console is a listening server.
type Console struct {
	options  Options
	listener net.Listener
	keys     *keys
	pages    pages
	// opening lets the chat be opened once, and not after Serve. Until then chat is nil.
	opening sync.Once
	chat    atomic.Pointer[web.Chat]
	noChat  error
}

// CheckAddress refuses an address that another machine could reach.
func CheckAddress(address string) error {
	if host, _, err := net.SplitHostPort(address); err != nil || !isLoopback(host) {
		return fmt.Errorf("the console listens only on loopback, as in %s, and %q is not that; from another machine, use an SSH tunnel", DefaultAddress, address)
	}
	return nil
}

// Listen takes a loopback address. Port 0 picks a free one.
func Listen(ctx context.Context, address string, options Options) (*Console, error) {
	if err := CheckAddress(address); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port with --listen", err)
	}
	return &Console{options: options, listener: listener, keys: newKeys(listener.Addr()), pages: parsePages()}, nil
}

// Serve answers until ctx ends. Then it closes the chat, if that was opened.
func (c *Console) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler: c.guard(c.routes()), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	err := server.Serve(c.listener)
	c.opening.Do(func() { c.noChat = err })
	if chat := c.chat.Load(); chat != nil {
		chat.Close()
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (c *Console) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET /{$}":          c.approvalsPage,
		"GET /threads":      c.threadsPage,
		"GET /thread":       c.timelinePage,
		"GET /audit":        c.auditPage,
		"GET /audit.csv":    c.exportCSV,
		"GET /audit.jsonl":  c.exportJSON,
		"GET /usage":        c.usagePage,
		"GET /health":       c.healthPage,
		"GET /chat":         c.chatPage,
		"GET /chat/log":     c.withChat(c.chatLog),
		"POST /chat/say":    c.withChat(say),
		"POST /chat/click":  c.withChat(c.click),
		"POST /chat/submit": c.withChat(submit),
		"POST /chat/new":    c.withChat(startOver),
		"GET /": func(http.ResponseWriter, *http.Request) error {
			return refusal{http.StatusNotFound, "There is no such page."}
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				c.fail(w, r, err)
			}
		})
	}
	mux.Handle("GET /assets/{file}", http.FileServerFS(files))
	return mux
}
