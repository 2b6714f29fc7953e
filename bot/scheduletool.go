package bot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
)

// ScheduleTool is the consequential tool by which people make schedules.
func (b *Bot) ScheduleTool() agent.ToolSpec {
	return agent.ToolSpec{
		Name: "schedule", Runner: scheduleTool{b},
		Description: "Run a prompt in this channel at recurring times. People list theirs with !schedules.",
		Schema: json.RawMessage(`{"type":"object","properties":{"cron":{"type":"string","description":"5 fields, e.g. 0 9 * * 1-5"},` +
			`"prompt":{"type":"string","minLength":1,"maxLength":4000},"time_zone":{"type":"string","description":"IANA; default: the person's"}},"required":["cron","prompt"]}`),
	}
}

type scheduleTool struct{ *Bot }

type scheduleArguments struct {
	Cron     string `json:"cron"`
	Prompt   string `json:"prompt"`
	TimeZone string `json:"time_zone"`
}

// Prepare pins the time zone, so that the card shows it.
func (t scheduleTool) Prepare(ctx context.Context, call agent.Invocation) (agent.Arguments, error) {
	var arguments scheduleArguments
	if err := json.Unmarshal([]byte(call.Arguments.String()), &arguments); err != nil {
		return call.Arguments, err
	}
	if arguments.TimeZone == "" {
		arguments.TimeZone = call.Requester.Location().String()
	}
	zone, err := time.LoadLocation(arguments.TimeZone)
	if err != nil || zone == time.Local {
		return call.Arguments, fmt.Errorf("%q is not a time zone such as Europe/Lisbon", arguments.TimeZone)
	}
	if _, err := NextTime(arguments.Cron, zone, time.Now()); err != nil {
		return call.Arguments, err
	}
	if existing, err := t.schedules(ctx, call.Requester.ID); err != nil {
		return call.Arguments, err
	} else if len(existing) >= maxSchedules {
		return call.Arguments, fmt.Errorf("this person has %d schedules already, which is the limit", maxSchedules)
	}
	return agent.ParseArguments(string(encode(arguments)))
}

func (t scheduleTool) Run(ctx context.Context, call agent.Invocation) (agent.Result, error) {
	var arguments scheduleArguments
	prepared, err := t.Prepare(ctx, call)
	if err = errors.Join(err, json.Unmarshal([]byte(prepared.String()), &arguments)); err != nil {
		return agent.Result{}, fmt.Errorf("%w: %w", agent.ErrNotSent, err)
	}
	schedule := Schedule{ID: strings.ToLower(string(call.ID)), Cron: arguments.Cron, Prompt: arguments.Prompt, Owner: call.Requester, Place: call.Origin}
	schedule.Owner.TimeZone = arguments.TimeZone
	if t.mayPostAtTop(ctx, call) {
		schedule.Place.Thread = ""
	}
	if err := t.changeSchedules(ctx, schedulesOf(call.Requester.ID), schedule.ID, scheduleChange{Add: &schedule}); err != nil {
		return agent.Result{}, err
	}
	first, _ := NextTime(schedule.Cron, schedule.Owner.Location(), time.Now())
	return agent.Result{Text: fmt.Sprintf("Scheduled. It first runs on %s. To cancel it, the person sends: !unschedule %s",
		first.Format("Mon 2 Jan at 15:04 MST"), schedule.ID)}, nil
}

// mayPostAtTop reports whether a schedule's answers can go to the channel itself, where a digest
// belongs. A private thread's channel may have other readers, and a forum has no top level.
func (t scheduleTool) mayPostAtTop(ctx context.Context, call agent.Invocation) bool {
	book, ok := t.platforms[call.Origin.Platform].Platform.(AddressBook)
	if !ok || call.Origin.Private {
		return false
	}
	_, err := book.Destination(ctx, call.Origin.Channel, call.Requester.ID, call.Origin)
	return err == nil
}

// schedulesReport keeps the text of another place's schedule out of this one.
func (s *session) schedulesReport(person agent.Person) (lines []string, err error) {
	schedules, err := s.bot.schedules(s.life, person.ID)
	for _, schedule := range schedules {
		what := "in " + code(schedule.Place.ChannelID())
		if schedule.Place.Channel == s.state.Origin.Channel && !schedule.Place.Private || schedule.Place == s.state.Origin || s.state.Origin.Direct {
			what += ": " + code(schedule.Prompt)
		}
		lines = append(lines, fmt.Sprintf("- %s runs at %s, next on %s, %s", code(schedule.ID), code(schedule.Cron),
			schedule.Next.In(schedule.Owner.Location()).Format("Mon 2 Jan at 15:04 MST"), what))
	}
	if len(lines) == 0 {
		return []string{"You have no schedules."}, err
	}
	return append(lines, "", "To cancel one, send `!unschedule` and its id."), err
}

func (s *session) unschedule(person agent.Person, id string) ([]string, error) {
	id = strings.Trim(id, "`")
	schedules, err := s.bot.schedules(s.life, person.ID)
	if err != nil || !slices.ContainsFunc(schedules, func(schedule Schedule) bool { return schedule.ID == id }) {
		return []string{"You have no schedule with that id. `!schedules` lists yours."}, err
	}
	return []string{"Cancelled the schedule " + code(id) + "."}, s.bot.changeSchedules(s.life, schedulesOf(person.ID), "cancel "+id, scheduleChange{Cancel: id})
}
