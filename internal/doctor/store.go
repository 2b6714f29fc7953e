package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
)

const storeCheck check = "store"

func (e examination) checkStore(ctx context.Context) []Finding {
	if e.config.Store == "" {
		if err := e.trySQLite(ctx); err != nil {
			return []Finding{storeCheck.fail(err.Error(), "Set data_dir (COUNTERSIGN_DATA_DIR) to a folder that this user may write to.")}
		}
		return []Finding{storeCheck.ok("SQLite in %s, synced to disk at each commit", e.config.DataDir)}
	}

	const changeRedis = "Change Redis's settings, or the address in store (REDIS_URL)."
	var risks warnings
	err := e.parts.TryStore(ctx, e.config, slog.New(&risks))
	if isUnreachable(err) {
		return []Finding{storeCheck.fail(err.Error(), "Start Redis, or correct the address in store (REDIS_URL). Without one, SQLite is used.")}
	} else if err != nil {
		return []Finding{storeCheck.fail(err.Error(), changeRedis)}
	}
	findings := []Finding{storeCheck.ok("Redis takes writes")}
	for _, risk := range risks.list() {
		findings = append(findings, storeCheck.warn(risk, changeRedis))
	}
	return findings
}

// trySQLite leaves no new store behind, whose owner might not be the user that serve runs as.
func (e examination) trySQLite(ctx context.Context) error {
	trial := *e.config
	if databases, _ := fs.Glob(os.DirFS(trial.DataDir), "*.db"); len(databases) == 0 {
		dir, err := os.MkdirTemp(nearestExisting(trial.DataDir), ".countersign-doctor-")
		if err != nil {
			return fmt.Errorf("cannot make a store in %s: %w", trial.DataDir, err)
		}
		defer os.RemoveAll(dir)
		trial.DataDir = dir
	}
	return e.parts.TryStore(ctx, &trial, slog.New(slog.DiscardHandler))
}

func nearestExisting(path string) string {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && filepath.Dir(path) != path {
		return nearestExisting(filepath.Dir(path))
	}
	return path
}
