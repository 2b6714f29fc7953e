package sqlite

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/bot"
)

func TestProcessesShareOneFile(t *testing.T) {
	const (
		processes, keys = 3, 100
		pathVariable    = "SQLITE_TEST_SHARED_FILE"
	)
	now := time.Now()
	if path := os.Getenv(pathVariable); path != "" {
		store := openAt(t, path)
		for key := range keys {
			_, err := store.Submit(t.Context(), bot.Submission{Thread: "slack:C:1", Key: strconv.Itoa(key), Data: []byte{byte(key)}, Now: now})
			must(t, err)
		}
		return
	}

	path := tempPath(t)
	var group errgroup.Group
	for range processes {
		group.Go(func() error {
			child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), pathVariable+"="+path)
			if output, err := child.CombinedOutput(); err != nil {
				return fmt.Errorf("%w:\n%s", err, output)
			}
			return nil
		})
	}
	must(t, group.Wait())

	store := openAt(t, path)
	inbox, err := store.Inbox(t.Context(), hold(t, store, now), 0)
	must(t, err)
	if len(inbox) != keys+1 {
		t.Fatalf("got %d inputs, want each key once and the one that claimed", len(inbox))
	}
	for key, input := range inbox[:keys] {
		if input.Seq != int64(key+1) || input.Data[0] != byte(key) {
			t.Fatalf("input %d is %v", key, input)
		}
	}
}
