//go:build linux

package main

import (
	"testing"

	"github.com/countersign/countersign/internal/testtools"
)

func TestEveryMutantStillFitsTheSource(t *testing.T) {
	for name, patches := range mutants {
		if _, err := mutate(testtools.Root(), patches); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAPatchWhoseTextIsGoneIsRefused(t *testing.T) {
	if _, err := mutate(testtools.Root(), []patch{{"go.mod", "no such text", ""}}); err == nil {
		t.Error("got no error")
	}
}
