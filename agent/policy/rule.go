// Package policy decides whether a tool call runs, asks or is denied. It does no I/O.
package policy

import (
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
)

// Action is what a rule does with the calls it matches.
type Action string

// The actions, from the most lenient to the strictest.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

// How long a request waits, and how often its approvers are reminded, when no rule says.
const (
	DefaultExpiry   = 72 * time.Hour
	DefaultReminder = 24 * time.Hour
)

// Principal is an account or a platform's own group, as configuration writes it: "slack:U024BE7LH",
// "slack:S0614TZR7" or "discord:role:41771983423143936".
type Principal string

// Config is the policy as the operator wrote it.
type Config struct {
	Rules []Rule
	// Groups gives names to sets of principals.
	Groups map[string][]Principal
	// People lists, under any name, the accounts that belong to one person.
	People map[string][]agent.PersonID
}

// Rule is one entry under "rules:".
type Rule struct {
	// Line is where the rule starts in its file.
	Line int `yaml:"-"`
	// Tool is a ToolID in which * stands for any text.
	Tool string `yaml:"tool"`
	// When is a CEL condition. Empty is true.
	When   string `yaml:"when"`
	Action Action `yaml:"action"`

	// PerDay bounds an allow rule for each person over any 24 hours. Past it, the call asks.
	PerDay int `yaml:"per_day"`

	// Approvers are group names and principals. Naming any bars the requester, unless SelfApprove.
	Approvers   []string      `yaml:"approvers"`
	SelfApprove bool          `yaml:"self_approve"`
	Quorum      int           `yaml:"quorum"`
	PostTo      string        `yaml:"post_to"`
	Expires     time.Duration `yaml:"expires"`
	// Summary is a line for the card, in which each {{ expression }} is CEL.
	Summary     string        `yaml:"summary"`
	RemindEvery time.Duration `yaml:"remind_every"`
	// EscalateTo may approve too, once the request has waited for EscalateAfter.
	EscalateTo    []string      `yaml:"escalate_to"`
	EscalateAfter time.Duration `yaml:"escalate_after"`
	// Remember lets approvers cover the same tool, person and thread for this long.
	Remember time.Duration `yaml:"remember"`
}

// ShortDuration writes 1h, as a rule does, where Go would write 1h0m0s.
func ShortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
