package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot/approval"
)

// maxFailedChecks bounds how long an approved call waits for a platform to say who is who.
const maxFailedChecks = 8

func (s *session) startReads() {
	for _, call := range slices.Clone(s.talk.Calls) {
		if call.Phase != agent.CallReading || s.calling[call.ID] != nil {
			continue
		}
		tool := s.findTool(call)
		if tool == nil || !tool.ReadOnly {
			// It changed while the call waited for a slot.
			call.Phase = agent.CallProposed
			s.retryAt(s.pass.now)
			continue
		}
		if !s.takeSlot(call.Requester.ID) {
			return
		}
		s.run(call, tool, func(result agent.Result, err error) {
			switch {
			case err == nil:
				s.talk.Resolve(call.ID, result)
			case s.work.Err() == nil && !s.parkForSignIn(call, err):
				s.talk.Refuse(call.ID, "The call failed: "+err.Error())
			}
		})
	}
}

// startApproved starts the calls whose rules are satisfied. It reports whether one went back to the gate.
func (s *session) startApproved() (regated bool) {
	for _, request := range s.state.Requests {
		switch {
		case request.Status != approval.Approved:
		case s.bot.isDraining():
			// It might outlast this process, and then nobody would know its outcome.
			s.pass.leftover = true
		case s.pass.now.Before(request.CheckAgainAt):
			s.retryAt(request.CheckAgainAt)
		case s.takeSlot(request.Requester.ID):
			if !s.checkAndStart(request) {
				s.returnSlot()
			}
			regated = regated || request.Status == approval.Replaced
		}
	}
	return regated
}

// checkAndStart is the only way to a consequential call. It checks everything once more, and has
// "started" stored before the call leaves.
func (s *session) checkAndStart(request *approval.Request) (started bool) {
	call := s.talk.Call(request.Call)
	tool := s.findTool(call)
	if tool == nil {
		if !s.pass.needsCatalog {
			s.closeUnrun(request, approval.Refused, nil, "The tool is no longer available.")
		}
		return false
	}
	changed, err := s.recheck(request, call, tool)
	var refusal *agent.Notice
	switch {
	case errors.As(err, &refusal):
		s.closeUnrun(request, approval.Refused, nil, refusal.Text)
	case err != nil && request.FailedChecks >= maxFailedChecks:
		s.closeUnrun(request, approval.Refused, nil, "The requester and approvers could not be checked.")
	case err != nil:
		s.log().Warn("cannot check an approved call; trying again", "error", err)
		request.CheckAgainAt = s.pass.now.Add(retryDelay(err, request.FailedChecks))
		request.FailedChecks++
		s.retryAt(request.CheckAgainAt)
	case changed != "":
		s.endCover(request)
		s.endCover(s.state.request(request.CoveredBy))
		s.replace(request, nil, changed)
	default:
		s.setStatus(request, approval.Running)
		s.audit(EventStarted, request, nil, "")
		s.unsaved.durable = true
		call.Arguments = request.Arguments
		s.run(call, tool, func(result agent.Result, err error) { s.onOutcome(request, result, err) })
		return true
	}
	return false
}

// recheck says what has changed since the request was made. A *agent.Notice means that the call must
// not run at all; any other error, that the check could not be made.
func (s *session) recheck(request *approval.Request, call *agent.Call, tool *agent.Tool) (changed string, err error) {
	since := s.pass.now
	if !request.HasCard() {
		since = since.Add(-groupCacheTime)
	}
	people := s.roster(since)
	if _, admitted, err := people.admit(s.life, request.Requester.ID); err != nil {
		return "", err
	} else if !admitted {
		return "", &agent.Notice{Text: "The requester may no longer use this bot."}
	}
	verdict := s.decide(call, tool, since)
	switch {
	case verdict.Action == policy.Deny:
		return "", &agent.Notice{Text: verdict.Reasons[0]}
	case tool.Fingerprint != request.Fingerprint || tool.ReadOnly != request.ReadOnly:
		return "The tool has changed since this was asked.", nil
	case verdict.Terms != request.Verdict.Terms:
		return "What this call needs has changed since it was asked.", nil
	}
	if cover := s.state.request(request.CoveredBy); request.CoveredBy != "" && (cover == nil || !cover.Covers(request, s.pass.now)) {
		return "The approval that covered it has ended.", nil
	}
	if stand, err := people.votesStand(s.life, request, s.pass.now); err != nil || stand {
		return "", err
	}
	return "Someone who approved it may no longer do so.", nil
}

// runningCall is a tool call in flight.
type runningCall struct {
	cancel   context.CancelFunc
	activity Activity
	// progress is the tool's latest report, until it has been shown.
	progress atomic.Pointer[string]
}

// run calls a tool in a slot that the caller has taken. done gets a scrubbed result or error.
func (s *session) run(call *agent.Call, tool *agent.Tool, done func(agent.Result, error)) {
	invocation := s.invocation(call, tool)
	ctx, cancel := context.WithCancel(s.work)
	running := &runningCall{cancel: cancel, activity: Activity{
		ID: call.ID, Tool: tool.ID, Arguments: oneLine(call.Arguments.String(), previewLength), Status: ActivityRunning,
	}}
	s.calling[call.ID] = running
	s.showActivity(running.activity)
	s.startWithSlot(func(freeSlot func()) func() {
		defer cancel()
		invocation.Progress = func(text string) {
			if running.progress.Swap(&text) == nil {
				nudge(s.newText)
			}
		}
		invocation.Ask = func(ctx context.Context, question agent.Question) (agent.Answer, error) {
			freeSlot() // a person may take minutes
			return s.ask(ctx, invocation.ID, tool.Server, question)
		}
		ctx, observed := s.bot.options.Observer.ToolCall(ctx, tool, invocation.ID)
		result, err := s.bot.scrub(tool.Runner.Run(ctx, invocation))
		observed(result.IsError, err)
		return func() {
			// A call that was interrupted was accounted for then.
			if s.calling[call.ID] == running {
				delete(s.calling, call.ID)
				s.progressed()
				s.showActivity(running.activity.ended(tool, result, err))
				s.upload(result.Files)
				done(result, err)
			}
		}
	})
}

// interrupt cancels a call if it is running. The caller accounts for it.
func (s *session) interrupt(id agent.CallID) {
	if running := s.calling[id]; running != nil {
		running.cancel()
		delete(s.calling, id)
		s.failActivity(id)
	}
}

// scrubbedError keeps what an error wraps, and replaces what it says.
type scrubbedError struct {
	text  string
	cause error
}

func (e scrubbedError) Error() string { return e.text }
func (e scrubbedError) Unwrap() error { return e.cause }

func (b *Bot) scrub(result agent.Result, err error) (agent.Result, error) {
	secrets := b.options.Secrets
	if err != nil {
		return agent.Result{}, scrubbedError{secrets.Scrub(err.Error()), err}
	}
	result.Text = secrets.Scrub(result.Text)
	for i, file := range result.Files {
		result.Files[i].Data = []byte(secrets.Scrub(string(file.Data)))
	}
	return result, nil
}

func (s *session) onOutcome(request *approval.Request, result agent.Result, err error) {
	switch call := s.talk.Call(request.Call); {
	case errors.As(err, new(*agent.SignInNeeded)):
		s.replace(request, nil, "The requester has to sign in first.")
		s.parkForSignIn(call, err)
	case errors.Is(err, agent.ErrNotSent):
		s.closeUnrun(request, approval.Refused, nil, sentence(err))
	case err != nil && request.ReadOnly:
		s.finish(request, approval.Failed, err.Error())
		s.talk.Refuse(request.Call, "The call failed: "+err.Error())
	case err != nil:
		s.closeUnknown(request, err.Error())
	default:
		status, receipt := approval.Succeeded, result.Text
		if result.IsError {
			status = approval.Failed
		}
		if call.Personal {
			receipt = "" // it is the requester's alone
		}
		s.finish(request, status, receipt)
		s.talk.Resolve(request.Call, result)
	}
}

// closeUnknown tells the thread, the model and the audit log that a call may or may not have run.
func (s *session) closeUnknown(request *approval.Request, cause string) {
	s.finish(request, approval.Unknown, cause)
	if !slices.Contains(s.talk.Uncertain, request.Tool) {
		s.talk.Uncertain = append(s.talk.Uncertain, request.Tool)
	}
	s.log().Warn("outcome unknown", "tool", request.Tool, "request", request.ID, "cause", cause)
	s.notify(fmt.Sprintf("%s was interrupted, outcome unknown: it may or may not have run, and I will not repeat it by myself. "+
		"Please check before asking again.", Visible(string(request.Tool))))
	s.talk.Refuse(request.Call, fmt.Sprintf("Interrupted, outcome unknown (%s). The call may or may not have taken effect. "+
		"Do not repeat it unless the person has checked and asks again.", cause))
}

// retryDelay honours a platform's own wait.
func retryDelay(err error, failures int) time.Duration {
	if limited := (*RateLimitError)(nil); errors.As(err, &limited) {
		return limited.Wait
	}
	return backoff(failures)
}
