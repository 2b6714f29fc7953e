// Package setup takes someone from an empty folder to a configuration that is known to work. Each
// answer is saved to .env once it has been checked, so a run that is cut short resumes where it stopped.
package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/adapters/discord"
	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/doctor"
)

// checkTimeout leaves a local model the time to load.
const checkTimeout = 90 * time.Second

// Options are the answers that were given beforehand, and what the set-up works with.
type Options struct {
	// Path is the configuration file to write. Its .env and its schema go beside it.
	Path string
	// Platform is slack, discord or both. It and the next three are asked for if they are needed.
	Platform       string
	Model, BaseURL string
	MCPConfig      string
	Slack          slack.Features
	// Force replaces files and saved values without asking.
	Force bool

	// Schema is the configuration's JSON Schema.
	Schema []byte
	Parts  doctor.Parts
	// In has the answers. If it is a terminal, secrets are not echoed. Past the end of any other
	// input, each question takes its default.
	In  io.Reader
	Out io.Writer
}

type session struct {
	Options
	*dialog
	ctx context.Context
	// answers are variables that count for more than the environment and .env.
	answers map[string]string
	// platforms and mcpConfig are what the file is made from.
	platforms []string
	mcpConfig string
}

// Run holds the whole conversation.
func Run(ctx context.Context, options Options) error {
	s := &session{Options: options, dialog: newDialog(ctx, options.In, options.Out), ctx: ctx, answers: map[string]string{}}
	if _, err := os.Lstat(s.Path); err == nil {
		if err := s.mayReplace(s.Path + " exists"); err != nil {
			return fmt.Errorf(`%w, or check it with "countersign doctor"`, err)
		}
	}
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o750); err != nil {
		return err
	}
	for _, step := range []func() error{s.setUpChats, s.setUpModel, s.setUpTools, s.writeFiles, s.greet} {
		if err := step(); ctx.Err() != nil {
			return fmt.Errorf(`stopped; what has been checked is in %s, and "countersign init" goes on from there`, s.dotenvPath())
		} else if err != nil {
			return err
		}
	}
	s.sayWhatIsNext()
	return nil
}

var errKept = errors.New("was kept; replace it with --force")

func (s *session) mayReplace(fact string) error {
	if s.Force {
		return nil
	}
	replace, err := s.confirm(fact+". Replace it?", false)
	if err == nil && !replace {
		return fmt.Errorf("%s and %w", fact, errKept)
	}
	return err
}

// load reads a configuration that has this text, as if it stood at Path.
func (s *session) load(text string) (*config.Config, error) {
	draft, err := writeBeside(s.Path, []byte(text), 0o600)
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft)
	loaded, err := config.Load(draft, true, func(name string) (string, bool) {
		if value, ok := s.answers[name]; ok {
			return value, true
		}
		return os.LookupEnv(name)
	})
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), draft, s.Path))
	}
	loaded.Path = s.Path
	return loaded, nil
}

// try checks the variables as they now stand.
func (s *session) try(check func(context.Context, *config.Config) error) error {
	c, err := s.load("")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, checkTimeout)
	defer cancel()
	return check(ctx, c)
}

// insist repeats ask until check passes. If known, it first checks without asking.
func (s *session) insist(known bool, ask, check func() error) (failure error) {
	for ; ; known = false {
		if !known {
			if failure != nil {
				s.say("%s", failure)
			}
			if err := ask(); err != nil {
				return err
			}
			if s.ended && failure != nil {
				return errors.New("that needs an answer, and there is no more input")
			}
		}
		if failure = check(); failure == nil || s.ctx.Err() != nil {
			return failure
		}
	}
}

// failures makes an error of findings, if any has failed. Otherwise it shows them.
func (s *session) failures(findings ...doctor.Finding) error {
	if failed := doctor.Having(findings, doctor.Failed); len(failed) > 0 {
		return errors.New(strings.TrimSuffix(doctor.Text(failed...), "\n"))
	}
	s.show(findings...)
	return nil
}

func (s *session) show(findings ...doctor.Finding) { fmt.Fprint(s.Out, doctor.Text(findings...)) }

func (s *session) sayWhatIsNext() {
	for _, name := range slices.Sorted(maps.Keys(s.answers)) {
		if value, set := os.LookupEnv(name); set && strings.TrimSpace(value) != s.answers[name] {
			s.say("\nUnset %s first: your environment has another value, which counts for more than .env.", name)
		}
	}
	command := "countersign serve"
	if s.Path != config.DefaultPath {
		command += fmt.Sprintf(" --config %q", s.Path)
	}
	s.say("\nStart the bot:\n\n  %s\n", command)
	if slices.Contains(s.platforms, slack.Name) {
		s.say("In a Slack channel, /invite the bot and mention it.")
	}
	if slices.Contains(s.platforms, discord.Name) {
		s.say("In a Discord channel, mention the bot.")
	}
	s.say(`For a first approval, ask it to send you a direct message. If it stays silent, run "countersign doctor".`)
}
