package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/countersign/countersign/agent"
)

// maxSchedules bounds one person's schedules.
const maxSchedules = 20

// Schedule sends a message in a person's name at set times. Each time is an ordinary turn, with the
// rights that they have then.
type Schedule struct {
	ID string `json:"id"`
	// Cron has five fields, and is read on the clock of the owner's TimeZone.
	Cron   string       `json:"cron"`
	Prompt string       `json:"prompt"`
	Owner  agent.Person `json:"owner"`
	Place  agent.Place  `json:"place"`
	Next   time.Time    `json:"next"`
}

// scheduleChange is an input for a thread that holds schedules. Each person has one such thread, and
// each platform one for those in the configuration, so the mailbox's timers and leases serve them too.
type scheduleChange struct {
	Add    *Schedule `json:"add,omitempty"`
	Cancel string    `json:"cancel,omitempty"`
	// Replace, unless nil, is the whole list.
	Replace *[]Schedule `json:"replace,omitempty"`
}

func schedulesOf(owner agent.PersonID) ThreadID {
	return ThreadAt(agent.Place{Platform: owner.Platform(), Channel: "schedules", Thread: owner.Account()})
}

// NextTime is the first time after a moment that a cron expression names on a zone's clock. A time
// that a clock change skips happens once after it, and one that it repeats happens once.
func NextTime(expression string, zone *time.Location, after time.Time) (time.Time, error) {
	if len(strings.Fields(expression)) != 5 || strings.Contains(expression, "=") {
		return time.Time{}, errors.New("a cron expression has five fields: minute, hour, day, month and weekday, as in 0 9 * * 1-5")
	}
	spec, err := cron.ParseStandard("CRON_TZ=UTC " + expression)
	if err != nil {
		return time.Time{}, fmt.Errorf("the cron expression is wrong: %w", err)
	}
	onClock := func(t time.Time, zone *time.Location) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
	}
	// The library gets the bare clock face, which never changes, because it skips or repeats such times.
	for face := spec.Next(onClock(after.In(zone), time.UTC)); !face.IsZero(); face = spec.Next(face) {
		next := onClock(face, zone)
		if shown := onClock(next, time.UTC); shown.Before(face) {
			next = next.Add(face.Sub(shown))
		}
		if next.After(after) {
			return next, nil
		}
	}
	return time.Time{}, errors.New("the cron expression names no time that will come")
}

func (s *session) onScheduleChange(change scheduleChange, at time.Time) {
	earlier := s.state.Schedules
	wanted := slices.DeleteFunc(slices.Clone(earlier), func(old Schedule) bool { return old.ID == change.Cancel })
	if change.Add != nil {
		wanted = append(wanted, *change.Add)
	} else if change.Replace != nil {
		wanted = *change.Replace
	}
	for i, schedule := range wanted {
		// One that was there keeps its time, so a deploy across that time does not skip it.
		if old := slices.IndexFunc(earlier, func(old Schedule) bool { return old.ID == schedule.ID }); old >= 0 {
			wanted[i].Next = earlier[old].Next
		} else {
			wanted[i].Next, _ = NextTime(schedule.Cron, schedule.Owner.Location(), at) // checked when it was made
		}
	}
	s.state.Schedules = wanted
}

// fireSchedules submits each due time under a key of its own, so a crash or a second replica cannot
// make it happen twice. Times missed in an outage become one.
func (s *session) fireSchedules() {
	for i, schedule := range s.state.Schedules {
		if schedule.Next.IsZero() || s.pass.now.Before(schedule.Next) {
			s.dueAt(schedule.Next)
			continue
		}
		err := receiver{s.bot}.Message(s.life, Incoming{
			ID: MessageID(fmt.Sprintf("schedule-%s-%d", schedule.ID, schedule.Next.Unix())), Place: schedule.Place, From: schedule.Owner.ID,
			Text: "[This is a scheduled task; do it now.] " + schedule.Prompt, Addressed: true,
		})
		if err != nil {
			s.log().Warn("cannot start a scheduled task; trying again", "error", err)
			s.retryAt(s.pass.now.Add(time.Second))
			continue
		}
		s.state.Schedules[i].Next, _ = NextTime(schedule.Cron, schedule.Owner.Location(), s.pass.now)
		s.dueAt(s.state.Schedules[i].Next)
	}
}

func (b *Bot) changeSchedules(ctx context.Context, thread ThreadID, key string, change scheduleChange) error {
	nothingToKeep := change.Add == nil && (change.Replace == nil || len(*change.Replace) == 0)
	return receiver{b}.submit(ctx, Submission{Thread: thread, Key: "s:" + key, OnlyIfKnown: nothingToKeep}, input{Schedules: &change}, true)
}

func (b *Bot) schedules(ctx context.Context, owner agent.PersonID) ([]Schedule, error) {
	state, err := b.peek(ctx, schedulesOf(owner))
	if err != nil {
		return nil, err
	}
	return state.Schedules, nil
}

func (b *Bot) keepSchedulesInSync(ctx context.Context) {
	for ctx.Err() == nil {
		b.syncSchedules(ctx)
		select {
		case <-b.reconfigured:
		case <-ctx.Done():
		}
	}
}

// syncSchedules makes the stored schedules of the configuration match it, trying until it can.
func (b *Bot) syncSchedules(ctx context.Context) {
	for name := range b.platforms {
		for failures := 0; ctx.Err() == nil; failures++ {
			list, err := b.configuredSchedules(ctx, name)
			if err == nil {
				err = b.changeSchedules(ctx, schedulesOf(agent.NewPersonID(name, "")), time.Now().String(), scheduleChange{Replace: &list})
			}
			if err == nil || ctx.Err() != nil {
				break
			}
			b.log.Error("cannot set up the configured schedules", "platform", name, "error", err)
			if !pause(ctx, backoff(failures+2)) || failures == maxFailedChecks {
				break
			}
		}
	}
}

func (b *Bot) configuredSchedules(ctx context.Context, platform string) ([]Schedule, error) {
	list := []Schedule{}
	for _, schedule := range b.settings.Load().Schedules {
		if schedule.Place.Platform != platform {
			continue
		}
		schedule.ID = RowDigest(encode(schedule))[:12]
		place, err := b.directory.destination(ctx, schedule.Place.ChannelID(), agent.Place{})
		if err != nil {
			return nil, fmt.Errorf("channel %s: %w", schedule.Place.ChannelID(), err)
		}
		if schedule.Place = place; schedule.Owner.TimeZone == "" {
			account, err := b.directory.account(ctx, schedule.Owner.ID, place, time.Now())
			if err != nil {
				return nil, fmt.Errorf("look up %s: %w", schedule.Owner.ID, err)
			}
			schedule.Owner = account.Person
		}
		list = append(list, schedule)
	}
	return list, nil
}
