package wire

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
)

// Exchange is one request in one wire format.
type Exchange interface {
	// Attempt sends the request once. onText is never nil.
	Attempt(ctx context.Context, onText func(soFar string)) (agent.Reply, error)
	// Adapt changes the form of the next attempt, if that may get round the failure, and describes
	// the change. It makes each change at most once, and returns nothing when it has none left.
	Adapt(failed *Failure) (change string)
}

// patience is how long a person is kept waiting for a failing endpoint.
type patience struct {
	attempts int
	// stalls is lower, since each one has already cost a whole idle timeout.
	stalls     int
	retryAfter time.Duration
}

func (e *Endpoint) patience() patience {
	if e.Options.HasFallback {
		return patience{attempts: 2, stalls: 1, retryAfter: 2 * time.Second}
	}
	return patience{attempts: 4, stalls: 2, retryAfter: time.Minute}
}

// Ask keeps the promises of agent.Model for an Exchange. Its error is ctx's cause, wraps
// agent.ErrContextOverflow, or is an *agent.Notice. onText may be nil.
func (e *Endpoint) Ask(ctx context.Context, model string, request agent.Request, exchange Exchange, onText func(string)) (agent.Reply, error) {
	// Text in place of a forced call is thrown away, so it is not shown either.
	if onText == nil || request.MustCall != "" {
		onText = func(string) {}
	}
	var spent agent.Usage
	for left, retries := e.patience(), 0; ; {
		reply, err := exchange.Attempt(ctx, onText)
		if err == nil {
			spent = addUsage(spent, request, reply)
			if err = CheckForcedCall(request, reply); err == nil {
				reply.Model, reply.Usage = model, spent
				return reply, nil
			}
		}
		if ctx.Err() != nil {
			return agent.Reply{}, context.Cause(ctx)
		}
		failed := e.asFailure(err)
		if change := exchange.Adapt(failed); change != "" {
			e.Options.Log.WarnContext(ctx, "the model refused a request, so it is sent in another form", "model", model, "change", change, "error", failed)
			continue
		}

		retries++
		if failed.Kind == Stalled {
			left.stalls--
		}
		if !failed.Kind.transient() || retries == left.attempts || left.stalls == 0 || failed.retryAfter > left.retryAfter {
			return agent.Reply{}, failed.ForPeople(model)
		}
		delay := failed.retryAfter + backoff(e.Options.RetryDelay, retries)
		e.Options.Log.WarnContext(ctx, "a model request failed and will be retried", "model", model, "delay", delay, "error", failed)
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return agent.Reply{}, context.Cause(ctx)
		}
	}
}

// backoff is jittered, so that threads which failed together do not return together.
func backoff(first time.Duration, retries int) time.Duration {
	half := first << (retries - 1) / 2
	return half + rand.N(half+1) //nolint:gosec // jitter needs no secrecy
}

// CheckForcedCall returns a Failure if the reply lacks a call that the request demands.
func CheckForcedCall(request agent.Request, reply agent.Reply) error {
	if request.MustCall == "" || slices.ContainsFunc(reply.Calls, func(c agent.ToolCall) bool { return c.Name == request.MustCall }) {
		return nil
	}
	if reply.Truncated {
		return &Failure{Kind: OutputLimit, Detail: "the output limit came before the forced call"}
	}
	return &Failure{Kind: NotCalled, Detail: "the reply does not call " + request.MustCall}
}

// addUsage estimates what the provider did not count, so that a budget still runs out.
func addUsage(spent agent.Usage, request agent.Request, reply agent.Reply) agent.Usage {
	const bytesPerToken = 4
	usage := reply.Usage
	if usage.Input <= 0 {
		usage.Input = request.Size()/bytesPerToken + 1
	}
	if usage.Output <= 0 {
		size := len(reply.Text)
		for _, call := range reply.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
		if reply.Provider != nil {
			size += len(reply.Provider.Fields)
		}
		usage.Output = size/bytesPerToken + 1
	}
	spent.Input += usage.Input
	spent.CachedInput += max(usage.CachedInput, 0)
	spent.CacheWrite += max(usage.CacheWrite, 0)
	spent.Output += usage.Output
	return spent
}
