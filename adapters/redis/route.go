package redis

import (
	"context"
	"errors"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const (
	// A call follows its partition to another Cluster node for up to about two seconds.
	maxRedirects  = 20
	redirectPause = 100 * time.Millisecond
)

// call is one command for the server that holds a partition, and then its outcome.
type call struct {
	partition partition
	args      []any
	script    *script
	// durable says that the command writes, and has succeeded only once replicas and disk have it.
	durable bool

	reply reply
	err   error
}

func command(p partition, args ...any) *call { return &call{partition: p, args: args} }

func onEveryPartition(prepare func(partition) *call) []*call {
	calls := make([]*call, partitions)
	for p := range partition(partitions) {
		calls[p] = prepare(p)
	}
	return calls
}

// do runs one call.
func (s *Store) do(ctx context.Context, c *call) (reply, error) {
	err := s.doAll(ctx, c)
	return c.reply, err
}

// doAll runs calls together, gives each its outcome, and returns the first error.
func (s *Store) doAll(ctx context.Context, calls ...*call) error {
	pending := calls
	for range maxRedirects {
		s.dispatch(ctx, pending)
		if pending = s.misrouted(ctx, pending); len(pending) == 0 {
			break
		}
		select {
		case <-time.After(redirectPause):
		case <-ctx.Done():
		}
	}
	for _, c := range calls {
		if c.err != nil {
			return c.err
		}
	}
	return nil
}

// doDurably is doAll for writes that must reach replicas and disk.
func (s *Store) doDurably(ctx context.Context, calls ...*call) error {
	for _, c := range calls {
		c.durable = true
	}
	return s.doAll(ctx, calls...)
}

// dispatch makes one request of each server.
func (s *Store) dispatch(ctx context.Context, calls []*call) {
	var requests []*request
next:
	for _, c := range calls {
		var to *server
		if to, c.err = s.serverOf(ctx, c.partition); c.err != nil {
			continue
		}
		for _, r := range requests {
			if r.to == to {
				r.calls = append(r.calls, c)
				continue next
			}
		}
		requests = append(requests, &request{to: to, calls: []*call{c}})
	}
	for _, r := range requests {
		r.start(ctx)
	}
	for _, r := range requests {
		r.finish(ctx)
	}
}

// misrouted picks the calls that Cluster turned away unrun. It does not follow ASK, which would
// lead to a partition that has only partly arrived.
func (s *Store) misrouted(ctx context.Context, calls []*call) (again []*call) {
	cluster, ok := s.client.(*goredis.ClusterClient)
	if !ok {
		return nil
	}
	for _, c := range calls {
		if c.err == nil || errors.Is(c.err, ctx.Err()) {
			continue
		}
		cluster.ReloadState(ctx) // any other failure may mean that a replica has taken over
		if goredis.HasErrorPrefix(c.err, "MOVED ") || goredis.HasErrorPrefix(c.err, "ASK ") {
			again = append(again, c)
		}
	}
	return again
}

func (s *Store) serverOf(ctx context.Context, p partition) (*server, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	client, single := s.client.(*goredis.Client)
	if !single {
		var err error
		if client, err = s.client.(*goredis.ClusterClient).MasterForKey(ctx, p.prefix()); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime.Err() != nil {
		return nil, errClosed
	}
	if s.servers[client] == nil {
		s.servers[client] = s.startServer(client)
	}
	return s.servers[client], nil
}
