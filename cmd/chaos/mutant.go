//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// patch replaces text that must occur in its file exactly once.
type patch struct{ file, old, replacement string }

// mutants each take out one safeguard, to show that the checker notices.
var mutants = map[string][]patch{
	// A replica that has lost a thread may still renew, read and write it.
	"fence": {
		{"adapters/redis/scripts/commit.lua", "elseif holder ~= fence then", "elseif false then"},
		{"adapters/redis/scripts/commit.lua", "elseif tonumber(version) ~= (stored or 0) + 1 then", "elseif false then"},
		{"bot/session.go", "if status.Lost {", "if false {"},
	},
	// The store accepts a message each time that it is delivered.
	"dedupe": {{"adapters/redis/scripts/submit.lua", "if earlier then", "if false then"}},
	// The store never learns that an approved call has started.
	"started": {
		{"bot/commit.go", "import (", "import (\n\t\"bytes\""},
		{"bot/commit.go", "encode(s.state)", "bytes.ReplaceAll(encode(s.state), []byte(`\"status\":\"running\"`), []byte(`\"status\":\"approved\"`))"},
	},
}

// mutate gives the patched text of each file, by its path under root.
func mutate(root string, patches []patch) (map[string]string, error) {
	files := map[string]string{}
	for _, p := range patches {
		path := filepath.Join(root, p.file)
		if files[path] == "" {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files[path] = string(text)
		}
		if count := strings.Count(files[path], p.old); count != 1 {
			return nil, fmt.Errorf("%s has %q %d times, not once; bring cmd/chaos/mutant.go up to date", p.file, p.old, count)
		}
		files[path] = strings.Replace(files[path], p.old, p.replacement, 1)
	}
	return files, nil
}

// buildMutant builds through an overlay, and so changes no source file.
func buildMutant(ctx context.Context, dir string, o options) (binary string, err error) {
	if mutants[o.mutant] == nil {
		return "", fmt.Errorf("there is no mutant %q; use fence, dedupe or started", o.mutant)
	} else if o.store == "sqlite" {
		return "", errors.New("mutants need a Redis store")
	}
	root, err := os.Getwd()
	if err != nil {
		return "", err
	}
	files, err := mutate(root, mutants[o.mutant])
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, text := range files {
		overlay.Replace[path] = filepath.Join(dir, filepath.Base(path))
		if err := os.WriteFile(overlay.Replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	encoded, _ := json.Marshal(overlay) // it always encodes
	overlayPath, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "mutant")
	if err := os.WriteFile(overlayPath, encoded, 0o600); err != nil {
		return "", err
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-overlay", overlayPath, "-o", binary, "./cmd/countersign").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the mutant: %w\n%s", err, output)
	}
	return binary, nil
}
