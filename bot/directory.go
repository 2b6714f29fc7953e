package bot

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
)

const (
	lookupTimeout = 2500 * time.Millisecond
	// accountCacheTime is how stale the answer to "may they talk to me?" may be, and groupCacheTime
	// the answers that the gate uses. Votes, and the check before a card's call starts, are always fresh.
	accountCacheTime = 5 * time.Minute
	groupCacheTime   = 30 * time.Second
)

// directory asks platforms about people and places. Callers say how old an answer may be.
type directory struct {
	platforms    map[string]*platform
	accounts     lookups[lookupKey, Account]
	memberships  lookups[lookupKey, bool]
	members      lookups[lookupKey, []agent.PersonID]
	destinations lookups[string, Destination]
}

type lookupKey struct {
	person agent.PersonID
	group  policy.Principal
	space  string
}

// account reports someone on a platform that is not served here as disabled.
func (d *directory) account(ctx context.Context, id agent.PersonID, where agent.Place, since time.Time) (Account, error) {
	p := d.platforms[id.Platform()]
	if p == nil {
		return Account{Person: agent.Person{ID: id}, Disabled: true}, nil
	}
	return d.accounts.get(ctx, lookupKey{person: id, space: where.Space}, since, func(ctx context.Context) (Account, error) {
		account, err := p.Account(ctx, id, where)
		account.ID = id
		return account, err
	})
}

// groupsOf returns nil if the principal is not a group of a platform that is served here.
func (d *directory) groupsOf(principal policy.Principal) Groups {
	if p := d.platforms[principal.Platform()]; p != nil {
		if groups, ok := p.Platform.(Groups); ok && groups.IsGroup(principal) {
			return groups
		}
	}
	return nil
}

// covers reports whether a principal is this account, or a group that holds it.
func (d *directory) covers(ctx context.Context, principal policy.Principal, id agent.PersonID, where agent.Place, since time.Time) (bool, error) {
	groups := d.groupsOf(principal)
	if groups == nil || principal.Platform() != id.Platform() {
		return string(principal) == string(id), nil
	}
	return d.memberships.get(ctx, lookupKey{id, principal, where.Space}, since, func(ctx context.Context) (bool, error) {
		return groups.InGroup(ctx, id, principal, where)
	})
}

// expand lists the accounts that a principal stands for.
func (d *directory) expand(ctx context.Context, principal policy.Principal, where agent.Place, since time.Time) ([]agent.PersonID, error) {
	groups := d.groupsOf(principal)
	if groups == nil {
		return []agent.PersonID{agent.PersonID(principal)}, nil
	}
	return d.members.get(ctx, lookupKey{group: principal, space: where.Space}, since, func(ctx context.Context) ([]agent.PersonID, error) {
		return groups.GroupMembers(ctx, principal, where)
	})
}

// destination finds a channel that the configuration names, such as "slack:C0FINANCE".
func (d *directory) destination(ctx context.Context, address string, from agent.Place) (agent.Place, error) {
	name, id, _ := strings.Cut(address, ":")
	var book AddressBook
	if p := d.platforms[name]; p != nil {
		book, _ = p.Platform.(AddressBook)
	}
	if book == nil {
		return agent.Place{}, fmt.Errorf("%s is not connected here", name)
	}
	found, err := d.destinations.get(ctx, address, time.Now().Add(-accountCacheTime), func(ctx context.Context) (Destination, error) {
		return book.Destination(ctx, id, "", from)
	})
	return found.Place, err
}

// lookups remembers answers, and lets callers share a lookup that is under way. It forgets failures.
type lookups[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*lookup[V]
	pruned  time.Time
}

type lookup[V any] struct {
	began time.Time
	done  chan struct{}
	value V
	err   error
}

// get gives an answer from a lookup that began at since or later.
func (l *lookups[K, V]) get(ctx context.Context, key K, since time.Time, ask func(context.Context) (V, error)) (V, error) {
	entry, mine := l.join(key, since)
	if mine {
		l.fill(ctx, key, entry, ask)
	}
	<-entry.done
	return entry.value, entry.err
}

func (l *lookups[K, V]) fill(ctx context.Context, key K, entry *lookup[V], ask func(context.Context) (V, error)) {
	// Others may be waiting for this answer, so the first caller's giving up does not end it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
	defer cancel()
	defer func() {
		close(entry.done)
		l.mu.Lock()
		defer l.mu.Unlock()
		if entry.err != nil && l.entries[key] == entry {
			delete(l.entries, key)
		}
	}()
	entry.err = context.Canceled // stands if ask panics
	entry.value, entry.err = ask(ctx)
}

func (l *lookups[K, V]) join(key K, since time.Time) (entry *lookup[V], mine bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if entry := l.entries[key]; entry != nil && !entry.began.Before(since) {
		return entry, false
	}
	now := time.Now()
	if l.entries == nil {
		l.entries = map[K]*lookup[V]{}
	}
	if now.Sub(l.pruned) > accountCacheTime {
		l.pruned = now
		maps.DeleteFunc(l.entries, func(_ K, old *lookup[V]) bool { return now.Sub(old.began) > accountCacheTime })
	}
	entry = &lookup[V]{began: now, done: make(chan struct{})}
	l.entries[key] = entry
	return entry, true
}
