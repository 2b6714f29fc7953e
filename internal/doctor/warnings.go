package doctor

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
)

// warnings is a slog.Handler that keeps the adapters' warnings, which is how they report what they
// can live with.
type warnings struct {
	mu    sync.Mutex
	texts []string
}

func (*warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w *warnings) WithAttrs([]slog.Attr) slog.Handler             { return w }
func (w *warnings) WithGroup(string) slog.Handler                  { return w }

func (w *warnings) Handle(_ context.Context, record slog.Record) error {
	parts := []string{record.Message}
	for attr := range record.Attrs {
		parts = append(parts, attr.Value.String())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.texts = append(w.texts, strings.Join(parts, ": "))
	return nil
}

func (w *warnings) list() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.texts)
}
