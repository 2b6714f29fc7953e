//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/cmd/chaos/link"
	"github.com/countersign/countersign/internal/rig"
)

// openStore gives each replica's REDIS_URL, and sets the store's faults.
func (w *world) openStore(ctx context.Context) (urls []string, err error) {
	logging.Disable() // it would report each server that is killed on purpose
	var url string
	switch w.store {
	case "redis":
		return w.openRedis(ctx)
	case "sentinel":
		url, err = w.openSentinel(ctx)
	case "cluster":
		url, err = w.openCluster(ctx)
	case "sqlite":
		w.outages = slices.Repeat([]fault{{"disk is full", w.fillDisk}}, 2)
	default:
		err = fmt.Errorf("there is no store %q; use redis, sentinel, cluster or sqlite", w.store)
	}
	return slices.Repeat([]string{url}, replicaCount), err
}

// fillDisk fails every write to a file, by a file-size limit of zero. Unlike a small file system, that
// needs no privilege, and is not put off by room that the write-ahead log has already.
func (w *world) fillDisk(ctx context.Context, dice *rand.Rand) error {
	var (
		limited []*rig.Process
		err     error
	)
	for _, r := range w.fleet.replicas {
		if process := r.process.Load(); process != nil {
			limited, err = append(limited, process), errors.Join(err, limitFiles(ctx, process, "0"))
		}
	}
	pause(ctx, between(dice, 1500, 3000))
	for _, process := range limited {
		err = errors.Join(err, limitFiles(ctx, process, "unlimited"))
	}
	return err
}

// limitFiles passes over a process that another fault has ended.
func limitFiles(ctx context.Context, process *rig.Process, size string) error {
	select {
	case <-process.Exited():
		return nil
	default:
	}
	prlimit := exec.CommandContext(ctx, "prlimit", "--pid", strconv.Itoa(process.PID()), "--fsize="+size+":") //nolint:gosec // our own child
	prlimit.Env = rig.CleanEnv()
	if output, err := prlimit.CombinedOutput(); err != nil && !strings.Contains(string(output), "No such process") {
		return fmt.Errorf("prlimit: %w: %s", err, output)
	}
	return nil
}

// durable is what docs/stores.md asks of Redis.
var durable = []string{"--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction"}

// node is a redis-server that keeps its port and its files across restarts.
type node struct {
	*goredis.Client
	server          *redistest.Server
	dir, addr, port string
	args            []string
}

const loopback = "127.0.0.1"

func (w *world) addNode(ctx context.Context, args ...string) (n *node, err error) {
	n = &node{args: args}
	if n.dir, err = os.MkdirTemp(w.dir, "redis"); err != nil {
		return nil, err
	}
	if n.server, err = redistest.Launch(ctx, n.dir, args...); err != nil {
		return nil, err
	}
	n.addr = n.server.Addr
	n.Client = goredis.NewClient(&goredis.Options{Addr: n.addr, ReadTimeout: patience})
	w.closers = append(w.closers, func() {
		n.server.Stop()
		_ = n.Close() // nothing is left to flush
	})
	_, n.port, err = net.SplitHostPort(n.addr)
	return n, err
}

// revive starts a killed node again. Its port may be in use for a moment, by an outgoing connection.
func (n *node) revive(ctx context.Context, args ...string) error {
	return until(ctx, "Redis to start again", func() bool {
		server, err := redistest.Launch(ctx, n.dir, slices.Concat(n.args, args, []string{"--port", n.port})...)
		if err == nil {
			n.server = server
		}
		return err == nil
	})
}

func restartOf(nodes ...*node) fault {
	return fault{"Redis is killed and restarted", func(ctx context.Context, dice *rand.Rand) error {
		n := pick(dice, nodes)
		n.server.Stop()
		pause(ctx, between(dice, 200, 1500))
		return n.revive(ctx)
	}}
}

// disconnectionOf stands in for cut links where clients learn addresses from Redis, and so pass by a proxy.
func disconnectionOf(nodes ...*node) []fault {
	return slices.Repeat([]fault{{"Redis drops its clients", func(ctx context.Context, _ *rand.Rand) error {
		err := errMissed
		for _, n := range nodes {
			if n.ClientKillByFilter(ctx, "type", "normal").Val()+n.ClientKillByFilter(ctx, "type", "pubsub").Val() > 0 {
				err = nil
			}
		}
		return err
	}}}, 3)
}

func (w *world) openRedis(ctx context.Context) (urls []string, err error) {
	n, err := w.addNode(ctx, durable...)
	if err != nil {
		return nil, err
	}
	links := make([]*link.Link, replicaCount)
	for i := range links {
		if links[i], err = w.linkTo(ctx, n.addr); err != nil {
			return nil, err
		}
		urls = append(urls, "redis://"+links[i].Addr)
	}
	lose := onLink("Redis's replies are lost", func(l *link.Link) { l.LoseReplies(12) }, 500, 1000, links...)
	w.outages = []fault{restartOf(n)}
	w.linkFaults = []fault{
		lose, lose,
		onLink("link to Redis is cut", (*link.Link).Cut, 1000, 9000, links...),
		onLink("link to Redis is slow", slow, 1000, 2500, links...),
	}
	return urls, nil
}
