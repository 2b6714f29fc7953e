package mcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/countersign/countersign/agent"
)

// personalRunner is the Runner of a server with AuthUser.
type personalRunner struct {
	*service
	people *people
}

// signInTool is all that a server offers while nobody has been able to list its tools.
func signInTool(server string) *tool {
	return &tool{ToolSpec: agent.ToolSpec{
		Name: signInName, ReadOnly: true, Schema: []byte(`{"type":"object","properties":{}}`),
		Description: fmt.Sprintf("Signs the person in to %s, after which its tools appear. Call this when a request needs %[1]s.", server),
	}}
}

const signInName = "sign_in"

var errNobody = errors.New("this server is only called for a person")

// Run implements agent.Runner.
func (r personalRunner) Run(ctx context.Context, call agent.Invocation) (agent.Result, error) {
	// The sign-in may have been planned just before someone else's revealed the tools.
	if t := r.shown.Load().tools.byName[signInName]; call.Tool != signInName || t != nil && t != r.people.signIn {
		return r.service.Run(ctx, call)
	}
	return r.admit(ctx, job{call, true, func(e *exchange, offered toolList) (agent.Result, error) {
		r.people.listing.learn(e.ctx, call.Requester.ID, offered)
		return agent.Result{Text: fmt.Sprintf("Signed in. The %d tools of %s can be used now.", len(offered.specs), r.config.Name)}, nil
	}})
}

// Prepare implements agent.Preparer, so that nobody approves a call that cannot run yet.
func (r personalRunner) Prepare(ctx context.Context, call agent.Invocation) (agent.Arguments, error) {
	return call.Arguments, r.people.requireSignIn(ctx, call.Requester.ID)
}

// SignInLink implements agent.Authorizer.
func (r personalRunner) SignInLink(_ context.Context, person agent.Person, resume string) (string, error) {
	if person.ID == operator {
		return "", errNobody
	}
	return r.protected.Link(person, resume)
}

// SignedIn implements agent.Authorizer.
func (r personalRunner) SignedIn(ctx context.Context, person agent.PersonID) (bool, error) {
	if person == operator {
		return false, errNobody
	}
	return r.protected.Account(person).SignedIn(ctx)
}

// SignOut implements agent.Authorizer.
func (r personalRunner) SignOut(ctx context.Context, person agent.PersonID) error {
	defer r.people.hangUp(person)
	return r.protected.Account(person).SignOut(ctx)
}
