package bot

import "github.com/countersign/countersign/bot/approval"

// action is what a button does. Its letter is stored in cards that outlive upgrades.
type action byte

const (
	actionApprove    action = 'a'
	actionApproveAll action = 'b'
	actionConfirm    action = 'c'
	actionDeny       action = 'd'
	actionEdit       action = 'e'
	actionRemember   action = 'm'
	actionExplain    action = 'r'
	actionRevoke     action = 'v'
	actionAgree      action = 'y'
	actionAnswer     action = 'f'
	actionDecline    action = 'n'
	actionWithdraw   action = 'w'
)

func (a action) opensDialog() bool { return a == actionEdit || a == actionExplain || a == actionAnswer }

// button is a Token taken apart. It names its thread, so no index of requests is needed.
type button struct {
	action  action
	request approval.ID
	thread  ThreadID
}

func (b button) token() Token { return Token(string(b.action) + string(b.request) + string(b.thread)) }

func (t Token) parse() (button, bool) {
	const threadStart = 1 + approval.IDLength
	if len(t) <= threadStart {
		return button{}, false
	}
	return button{action(t[0]), approval.ID(t[1:threadStart]), ThreadID(t[threadStart:])}, true
}
