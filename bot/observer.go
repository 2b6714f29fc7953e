package bot

import (
	"context"
	"time"

	"github.com/countersign/countersign/agent"
)

// Observer measures the bot's work. Its methods are called from many goroutines, and must not block.
// Each returned func is called once, when the work ends.
type Observer interface {
	// Holding covers one stretch of work on a thread, from its claim to its release. The model and
	// tool calls of that stretch get contexts that descend from the returned one.
	Holding(ctx context.Context, thread ThreadID) (context.Context, func())
	ModelCall(ctx context.Context) (context.Context, func(spent agent.Spent, err error))
	// ToolCall's func is told whether the tool itself reported a failure.
	ToolCall(ctx context.Context, tool *agent.Tool, id agent.CallID) (context.Context, func(isError bool, err error))
	// Heard is a message that the model will read, and how long it took to get that far.
	Heard(platform string, waited time.Duration)
	// Sent is one call to a platform: a "post", "edit", "find" or "delete".
	Sent(platform, operation string, err error)
	// Audited is a row for the audit log, and the age of its request.
	Audited(entry AuditEntry, age time.Duration)
}

type noObserver struct{}

func (noObserver) Holding(ctx context.Context, _ ThreadID) (context.Context, func()) {
	return ctx, func() {}
}

func (noObserver) ModelCall(ctx context.Context) (context.Context, func(agent.Spent, error)) {
	return ctx, func(agent.Spent, error) {}
}

func (noObserver) ToolCall(ctx context.Context, _ *agent.Tool, _ agent.CallID) (context.Context, func(bool, error)) {
	return ctx, func(bool, error) {}
}
func (noObserver) Heard(string, time.Duration)       {}
func (noObserver) Sent(string, string, error)        {}
func (noObserver) Audited(AuditEntry, time.Duration) {}

// Health is how one replica stands.
type Health struct {
	Replica string    `json:"replica"`
	Started time.Time `json:"started"`
	At      time.Time `json:"at"`
	// Threads are those held now, and Busy the workers in use.
	Threads   int             `json:"threads"`
	Busy      int             `json:"busy"`
	Workers   int             `json:"workers"`
	Store     bool            `json:"store"`
	Platforms map[string]bool `json:"platforms"`
	Servers   []ServerHealth  `json:"servers"`
}

// ServerHealth is one tool server as a replica sees it.
type ServerHealth struct {
	Name    string             `json:"name"`
	Status  agent.ServerStatus `json:"status"`
	Problem string             `json:"problem,omitempty"`
	Tools   int                `json:"tools"`
}
