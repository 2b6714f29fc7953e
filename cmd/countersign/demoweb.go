package main

import "github.com/spf13/cobra"

func (a *app) demoOnTheWeb(*cobra.Command) error { return nil }
