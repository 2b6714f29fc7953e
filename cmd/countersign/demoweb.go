package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/countersign/countersign/internal/demo"
)

// demoOnTheWeb follows compileSettings and the choice of a model. It takes any free port, so that it
// runs beside a real console.
func (a *app) demoOnTheWeb(command *cobra.Command) error {
	pages, err := a.openConsole("127.0.0.1:0", demo.Suggestions, func() error { return nil })
	if err != nil {
		return err
	}
	fmt.Fprintf(command.OutOrStdout(), "The chat page is at %s\nCtrl-C stops it.\n", pages.Link("/chat"))
	if term.IsTerminal(int(os.Stdout.Fd())) {
		go openInBrowser(pages.LaunchLink("/chat"))
	}
	return pages.Serve(a.ctx)
}

// openInBrowser may well fail, as over SSH. The printed link is there for that.
func openInBrowser(link string) {
	opener := []string{"xdg-open"}
	switch runtime.GOOS {
	case "darwin":
		opener = []string{"open"}
	case "windows":
		opener = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	_ = exec.Command(opener[0], append(opener[1:], link)...).Run() //nolint:gosec,noctx // the link is our own, and the browser outlives us
}
