package setup

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/countersign/countersign/bot"
)

const noTerminal = -1

// dialog asks questions of a person at a terminal, or of a pipe.
type dialog struct {
	interrupted context.Context
	lines       *bufio.Scanner
	out         io.Writer
	terminal    int
	// ended means that a pipe has run out of answers.
	ended bool
}

func newDialog(ctx context.Context, in io.Reader, out io.Writer) *dialog {
	d := &dialog{interrupted: ctx, lines: bufio.NewScanner(in), out: out, terminal: noTerminal}
	if file, ok := in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		d.terminal = int(file.Fd())
	}
	return d
}

// say may quote a server or a model, so it lets no terminal control through.
func (d *dialog) say(format string, args ...any) {
	fmt.Fprintln(d.out, bot.Visible(fmt.Sprintf(format, args...)))
}

// ask takes fallback for an empty answer.
func (d *dialog) ask(question, fallback string) (string, error) {
	if fallback != "" {
		question += " [" + fallback + "]"
	}
	answer, err := d.read(question+": ", d.readLine)
	return cmp.Or(answer, fallback), err
}

func (d *dialog) askSecret(question, fallback string) (string, error) {
	read := d.readLine
	if d.terminal != noTerminal {
		state, err := term.GetState(d.terminal)
		if err != nil {
			return "", err
		}
		// An interrupted ReadPassword never returns, and would leave the shell without its echo.
		defer func() { _ = term.Restore(d.terminal, state) }()
		read = func() (string, error) {
			line, err := term.ReadPassword(d.terminal)
			fmt.Fprintln(d.out)
			return string(line), err
		}
	}
	hint := "hidden"
	if fallback != "" {
		hint += "; Enter keeps the last"
	}
	answer, err := d.read(question+" ("+hint+"): ", read)
	return cmp.Or(strings.Trim(answer, `"'`), fallback), err
}

func (d *dialog) confirm(question string, fallback bool) (bool, error) {
	choices := " [y/N] "
	if fallback {
		choices = " [Y/n] "
	}
	for {
		answer, err := d.read(question+choices, d.readLine)
		switch strings.ToLower(answer) {
		case "":
			return fallback && err == nil, err
		case "y", "yes":
			return true, nil
		case "n", "no":
			return false, nil
		}
	}
}

func (d *dialog) awaitFix() error {
	_, err := d.read("Press Enter once that is done. ", d.readLine)
	return err
}

func (d *dialog) readLine() (string, error) {
	if d.lines.Scan() {
		return d.lines.Text(), nil
	}
	return "", cmp.Or(d.lines.Err(), io.EOF)
}

func (d *dialog) read(prompt string, read func() (string, error)) (string, error) {
	fmt.Fprint(d.out, bot.Visible(prompt))
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case <-d.interrupted.Done():
		fmt.Fprintln(d.out)
		return "", d.interrupted.Err()
	case err := <-done:
		if d.terminal == noTerminal || err != nil {
			fmt.Fprintln(d.out)
		}
		switch {
		case !errors.Is(err, io.EOF):
			return strings.TrimSpace(line), err
		case d.terminal != noTerminal:
			return "", errors.New(`stopped; "countersign init" goes on from here`)
		}
		d.ended = true
		return "", nil
	}
}
