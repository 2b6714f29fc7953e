//go:build linux

package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/cmd/chaos/check"
)

// evidencePerPromise keeps a thoroughly broken bot from flooding the terminal.
const evidencePerPromise = 5

func report(record check.Record, v check.Verdict, faults *schedule) {
	fmt.Printf("turns       %d: %d answered, %d notices\n", v.Turns, v.Answers, v.Notices)
	fmt.Printf("approvals   %d cards, %d clicks: %d approved and run, %d denied\n", v.Cards, v.Clicks, v.ApprovedRuns, v.Denials)
	fmt.Printf("calls       %d run by an allow rule; %d unknown outcomes in all\n", v.AllowedRuns, v.Unknown)
	fmt.Printf("goroutines  %d when fresh, %v at rest\n", record.FreshGoroutines, record.Goroutines)
	fmt.Printf("lone kill   worst delay %.1f s\n", faults.worstDelay.Seconds())
	fmt.Printf("faults      %d\n", faults.total())
	for _, kind := range slices.Sorted(maps.Keys(faults.struck)) {
		fmt.Printf("  %4d %s\n", faults.struck[kind], kind)
	}
	broken := map[check.Promise]int{}
	for _, violation := range v.Violations {
		if broken[violation.Promise]++; broken[violation.Promise] <= evidencePerPromise {
			fmt.Printf("\nVIOLATION of promise %s: %s\n", violation.Promise, violation.Evidence)
		}
	}
	fmt.Printf("violations  %d\n", len(v.Violations))
	for _, promise := range slices.Sorted(maps.Keys(broken)) {
		fmt.Printf("  %4d of promise %s\n", broken[promise], promise)
	}
}
