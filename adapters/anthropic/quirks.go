package anthropic

import "github.com/countersign/countersign/adapters/models/wire"

// quirks are the ways in which a request departs from the usual form. What a model takes changes
// with each generation, so they are learnt from refusals, at the price of one request each.
type quirks uint32

const (
	thinkingBudget quirks = 1 << iota
	alwaysThinks
	withoutToolChoice

	// These depend on the history, so they hold for one request.
	withoutEarlierThinking
	withoutThinking
	withoutImages

	remembered = thinkingBudget | alwaysThinks | withoutToolChoice
)

func (q quirks) has(quirk quirks) bool { return q&quirk != 0 }

// Adapt implements wire.Exchange.
func (x *exchange) Adapt(failed *wire.Failure) string {
	refusedFor := func(phrases ...string) bool { return failed.Kind == wire.Refused && failed.Mentions(phrases...) }
	effort := x.endpoint.Options.ReasoningEffort
	for _, remedy := range []struct {
		quirk   quirks
		applies bool
		change  string
	}{
		{withoutImages, wire.RefusedImages(failed, x.request), "images are left out"},
		{withoutToolChoice, x.request.MustCall != "" && (failed.Kind == wire.NotCalled || refusedFor("tool_choice")), "a forced call is asked for in words"},
		{withoutThinking, refusedFor("start with a thinking block"), "thinking is off after a call that has none"},
		{withoutEarlierThinking, refusedFor("signature", "thinking block", "thinking` block"), "earlier thinking is left out"},
		{alwaysThinks, effort == noEffort && refusedFor("thinking"), "thinking is not turned off"},
		{thinkingBudget, budgets[effort] > 0 && refusedFor("adaptive", "effort parameter"), "thinking gets a budget in place of an effort"},
	} {
		if remedy.applies && !x.active.has(remedy.quirk) {
			x.active |= remedy.quirk
			x.quirks.Or(uint32(remedy.quirk & remembered))
			return remedy.change
		}
	}
	return ""
}
