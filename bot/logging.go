package bot

import (
	"context"
	"log/slog"
)

type threadKey struct{}

// NameThreads adds the thread to whatever an adapter logs with a context that the bot gave it.
func NameThreads(handler slog.Handler) slog.Handler { return threadHandler{handler} }

type threadHandler struct{ slog.Handler }

func (h threadHandler) Handle(ctx context.Context, record slog.Record) error {
	if thread, ok := ctx.Value(threadKey{}).(ThreadID); ok {
		record = record.Clone()
		record.AddAttrs(slog.String("thread", string(thread)))
	}
	return h.Handler.Handle(ctx, record)
}

func (h threadHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return threadHandler{h.Handler.WithAttrs(attrs)}
}

func (h threadHandler) WithGroup(name string) slog.Handler {
	return threadHandler{h.Handler.WithGroup(name)}
}
