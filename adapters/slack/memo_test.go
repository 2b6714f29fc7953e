package slack

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAMemoKeepsAnEntryForItsLifetimeAndThenFreesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemo[int](time.Minute)
		m.put("first", 1)
		time.Sleep(59 * time.Second)
		m.put("late", 2)
		time.Sleep(59 * time.Second)
		m.put("rotates", 3)
		if _, ok := m.get("first"); ok {
			t.Error("an entry outlived its lifetime")
		}
		if value, ok := m.get("late"); !ok || value != 2 {
			t.Error("a rotation cut an entry's life short")
		}
		time.Sleep(time.Minute)
		if !m.put("late", 4) || len(m.young)+len(m.old) != 2 {
			t.Errorf("holds %v and %v", m.young, m.old)
		}
	})
}
