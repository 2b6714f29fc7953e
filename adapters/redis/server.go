package redis

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	goredis "github.com/redis/go-redis/v9"
)

const (
	// maxPipeline bounds the requests that share a round trip.
	maxPipeline = 256
	// waitingSenders is how many pipelines may be waiting for replicas and disk at once.
	waitingSenders = 8
)

// server sends calls to one Redis primary. Calls that arrive during a round trip share the next,
// which saves system calls on both sides. go-redis's own automatic pipelining will not do: it moves
// WAIT to another connection, where it waits for nothing.
type server struct {
	client *goredis.Client
	log    *slog.Logger
	closed <-chan struct{}
	// Requests that wait for replicas or disk have their own queue, so as to hold up no others.
	quick, waiting chan *request
	durability     atomic.Pointer[durability]
}

func (s *Store) startServer(client *goredis.Client) *server {
	started := &server{
		client: client, log: s.log, closed: s.lifetime.Done(),
		quick: make(chan *request, maxPipeline), waiting: make(chan *request, maxPipeline),
	}
	s.senders.Go(func() { started.serve(s.lifetime, started.quick) })
	for range waitingSenders {
		s.senders.Go(func() { started.serve(s.lifetime, started.waiting) })
	}
	return started
}

// request is one caller's calls to one server. The sender writes only to the commands, so a caller
// that gives up can leave at once.
type request struct {
	to    *server
	calls []*call

	commands []*goredis.Cmd
	waitFor  *durability
	done     chan struct{}
	// err is why the request was not queued.
	err error
}

func (r *request) start(ctx context.Context) {
	queue := r.to.quick
	if slices.ContainsFunc(r.calls, func(c *call) bool { return c.durable }) {
		needed, err := r.to.currentDurability(ctx)
		if err != nil {
			r.err = err
			return
		}
		if needed.replicas > 0 || needed.disk {
			queue, r.waitFor = r.to.waiting, needed
		}
	}
	for _, c := range r.calls {
		r.commands = append(r.commands, goredis.NewCmd(ctx, c.args...))
	}
	r.done = make(chan struct{})
	select {
	case queue <- r:
	case <-ctx.Done():
		r.err = ctx.Err()
	case <-r.to.closed:
		r.err = errClosed
	}
}

func (r *request) finish(ctx context.Context) {
	err := r.err
	if err == nil {
		select {
		case <-r.done:
		case <-ctx.Done():
			err = ctx.Err()
		case <-r.to.closed:
			err = errClosed
		}
	}
	for i, c := range r.calls {
		if c.err = err; err != nil {
			continue
		}
		if c.reply.value, c.err = r.commands[i].Result(); errors.Is(c.err, goredis.Nil) {
			c.err = nil
		}
	}
}

func (s *server) serve(ctx context.Context, queue <-chan *request) {
	for {
		select {
		case head := <-queue:
			batch := gather(head, queue)
			s.send(ctx, batch)
			for _, r := range batch {
				close(r.done)
			}
		case <-ctx.Done():
			return
		}
	}
}

func gather(head *request, queue <-chan *request) []*request {
	batch := []*request{head}
	for len(batch) < maxPipeline {
		select {
		case next := <-queue:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}

func (s *server) send(ctx context.Context, batch []*request) {
	var commands []*goredis.Cmd
	for _, r := range batch {
		commands = append(commands, r.commands...)
	}
	waitFor := batch[len(batch)-1].waitFor
	s.roundTrip(ctx, commands, waitFor)

	// A server that is new to us, or has restarted, learns each script from its first call.
	var again []*goredis.Cmd
	for _, r := range batch {
		for i, cmd := range r.commands {
			if err := cmd.Err(); err != nil && goredis.HasErrorPrefix(err, "NOSCRIPT") {
				r.commands[i] = goredis.NewCmd(ctx, append([]any{"eval", r.calls[i].script.source}, cmd.Args()[2:]...)...)
				again = append(again, r.commands[i])
			}
		}
	}
	if len(again) > 0 {
		s.roundTrip(ctx, again, waitFor)
	}
}

// roundTrip leaves each command's outcome in the command.
func (s *server) roundTrip(ctx context.Context, commands []*goredis.Cmd, waitFor *durability) {
	pipeline := s.client.Pipeline()
	for _, cmd := range commands {
		_ = pipeline.Process(ctx, cmd) // it only queues
	}
	if waitFor == nil {
		_, _ = pipeline.Exec(ctx)
		return
	}
	confirm := waitFor.queueWaits(ctx, pipeline)
	_, _ = pipeline.Exec(ctx)
	if err := confirm(); err != nil {
		s.doubtDurability()
		for _, cmd := range commands {
			if cmd.Err() == nil {
				cmd.SetErr(err)
			}
		}
	}
}
