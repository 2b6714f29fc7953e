package bot

import (
	"slices"

	"github.com/countersign/countersign/agent"
)

// maxActivity bounds what a long turn keeps of its tool calls.
const maxActivity = 40

func (s *session) showActivity(activity Activity) {
	if !s.platform.traits.ShowsActivity {
		return
	}
	p := s.answer()
	if i := slices.IndexFunc(p.Activity, func(a Activity) bool { return a.ID == activity.ID }); i >= 0 {
		activity.After = p.Activity[i].After
		p.Activity[i] = activity
		return
	}
	activity.After = len(p.Text)
	p.Activity = append(p.Activity[max(0, len(p.Activity)+1-maxActivity):], activity)
}

func (s *session) failActivity(id agent.CallID) {
	if p := s.draft(); p != nil {
		if i := slices.IndexFunc(p.Activity, func(a Activity) bool { return a.ID == id }); i >= 0 {
			p.Activity[i].Status, p.Activity[i].Detail = ActivityFailed, "interrupted"
			p.changed()
		}
	}
}

// showProgress passes on what running tools have reported. Where a platform has no place for
// activity, it is a line at the end of the draft.
func (s *session) showProgress() {
	for _, call := range s.calling {
		text := call.progress.Swap(nil)
		if text == nil {
			continue
		}
		call.activity.Detail = oneLine(s.bot.options.Secrets.Scrub(*text), previewLength)
		if s.platform.traits.ShowsActivity {
			s.showActivity(call.activity)
		} else if s.thinking == nil {
			s.answer().streamed = code(call.activity.Tool) + " " + code(call.activity.Detail)
		}
	}
}

func (a Activity) ended(tool *agent.Tool, result agent.Result, err error) Activity {
	a.Status, a.Detail = ActivityDone, oneLine(result.Text, previewLength)
	if tool.Personal {
		a.Detail = "" // everyone in the thread would see it
	}
	if err != nil {
		a.Detail = oneLine(err.Error(), previewLength)
	}
	if err != nil || result.IsError {
		a.Status = ActivityFailed
	}
	return a
}
