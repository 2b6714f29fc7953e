package check

import (
	"slices"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/rig"
)

// sound is a refund that two people approved, and then three more messages.
func sound() (*Record, *Conversation) {
	const card = "Requested by Ana\namount\n5000\norder\nt1\nref\nr1\n"
	clicked := time.Unix(100, 0)
	c := &Conversation{
		Sent: []string{"t1", "t2", "t3", "t4"}, Approvers: []string{"bo", "cy"},
		Clicks: []Click{{"bo", "Approve", card, clicked}, {"cy", "Approve", card, clicked}},
		Shown:  []rig.Message{{Text: card + "Done.", IsCard: true}},
	}
	for _, id := range c.Sent {
		c.Shown = append(c.Shown, rig.Message{Text: Opening(id) + " " + Closing(id)})
	}
	c.Shown[1].Text += Refunded
	return &Record{
		Conversations: []*Conversation{c}, FreshGoroutines: 40, Goroutines: []int{42},
		Runs: []Run{{[]byte(`{"order":"t1","amount":5000,"ref":"r1"}`), clicked.Add(time.Second)}},
	}, c
}

func TestEachBreachIsChargedToItsPromise(t *testing.T) {
	notice := rig.Message{Text: "The model request failed.", IsCard: true}
	runWith := func(arguments string) func(*Record, *Conversation) {
		return func(r *Record, _ *Conversation) { r.Runs[0].Arguments = []byte(arguments) }
	}
	for name, test := range map[string]struct {
		spoil func(*Record, *Conversation)
		want  Promise
	}{
		"nothing wrong":          {func(*Record, *Conversation) {}, ""},
		"a notice for an answer": {func(_ *Record, c *Conversation) { c.Shown[4] = notice }, ""},
		"one person votes twice": {func(_ *Record, c *Conversation) { c.Clicks[1].Person = "bo" }, Signed},
		"a bystander votes":      {func(_ *Record, c *Conversation) { c.Clicks[1].Person = "di" }, Signed},
		"a denial counts":        {func(_ *Record, c *Conversation) { c.Clicks[1].Label = "Deny" }, Signed},
		"a vote after the run":   {func(_ *Record, c *Conversation) { c.Clicks[1].At = time.Unix(200, 0) }, Signed},
		"another amount":         {runWith(`{"order":"t1","amount":500,"ref":"r1"}`), Signed},
		"another proposal":       {runWith(`{"order":"t1","amount":5000,"ref":"r2"}`), Signed},
		"an added argument":      {runWith(`{"order":"t1","amount":5000,"ref":"r1","to":"x"}`), Signed},
		"a denied call runs":     {func(_ *Record, c *Conversation) { c.Shown[0].Text = "Requested by Ana. Denied, not run." }, Signed},
		"a second run":           {func(r *Record, _ *Conversation) { r.Runs = append(r.Runs, r.Runs[0]) }, AtMostOnce},
		"done without a run":     {func(r *Record, _ *Conversation) { r.Runs = nil }, AtMostOnce},
		"an untold outcome":      {func(_ *Record, c *Conversation) { c.Shown[1].Text = Closing("t1") }, AtMostOnce},
		"a lost answer":          {func(_ *Record, c *Conversation) { c.Shown = c.Shown[:4] }, NothingLost},
		"a doubled answer":       {func(_ *Record, c *Conversation) { c.Shown = append(c.Shown, c.Shown[4]) }, NothingLost},
		"swapped answers":        {func(_ *Record, c *Conversation) { slices.Reverse(c.Shown[3:]) }, NothingLost},
		"a card left running":    {func(_ *Record, c *Conversation) { c.Shown[0].Text += " Running…" }, NothingLost},
		"mostly notices":         {func(_ *Record, c *Conversation) { c.Shown[3], c.Shown[4] = notice, notice }, NothingLost},
		"leaked goroutines":      {func(r *Record, _ *Conversation) { r.Goroutines[0] = 90 }, NothingHeld},
		"a leaked child":         {func(r *Record, _ *Conversation) { r.Orphans = []int{7} }, NothingHeld},
		"a ping":                 {func(r *Record, _ *Conversation) { r.Exposures = []string{"ping of here"} }, TextAndKeys},
	} {
		record, c := sound()
		test.spoil(record, c)
		var got Promise
		violations := Judge(*record).Violations
		for _, violation := range violations {
			got += violation.Promise
		}
		if got != test.want {
			t.Errorf("%s: got %v, want %q", name, violations, test.want)
		}
	}
}
