package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/bot"
)

// version is set by the linker in a release. Without it, the Go toolchain's own record is used.
var version string

type buildInfo struct {
	Version string `json:"version"`
	Go      string `json:"go"`
	Format  int    `json:"store_format"`
}

func currentBuild() buildInfo {
	build := buildInfo{"(devel)", runtime.Version(), bot.Format}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.Version = info.Main.Version
	}
	build.Version = cmp.Or(version, build.Version)
	return build
}

func versionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			build := currentBuild()
			if asJSON {
				return printJSON(command.OutOrStdout(), build)
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), "countersign %s (%s, store format %d)\n", build.Version, build.Go, build.Format)
			return err
		},
	}
	jsonFlag(command, &asJSON)
	return command
}
