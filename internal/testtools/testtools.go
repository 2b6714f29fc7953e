// Package testtools finds the real programs that tests run against.
package testtools

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Program returns the path of a program on PATH. If it is missing the test is skipped, or fails
// under "make test", which installs it.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name)
	}
	return path
}

// NPMBin is like Program for a command of the packages in testdata/npm, such as "mcp-server-filesystem".
func NPMBin(t testing.TB, name string) string {
	t.Helper()
	Program(t, "node")
	path := filepath.Join(Root(), "testdata", "npm", "node_modules", ".bin", name)
	if _, err := os.Stat(path); err != nil {
		missing(t, name)
	}
	return path
}

// Root is the top folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

func missing(t testing.TB, name string) {
	t.Helper()
	if os.Getenv("COUNTERSIGN_REQUIRE_TOOLS") != "" {
		t.Fatalf("%s is not installed", name)
	}
	t.Skipf("%s is not installed; \"make test\" installs it and runs this test", name)
}
