package redis

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// owners names, for each partition, the run of Redis that holds it.
type owners [partitions]string

func (s *Store) owners(ctx context.Context) (found owners, err error) {
	// This key is always missing, so asking for it fails while Cluster moves its partition.
	if err := s.doAll(ctx, onEveryPartition(func(p partition) *call { return command(p, "exists", p.prefix()) })...); err != nil {
		return found, err
	}
	for p := range partition(partitions) {
		server, err := s.serverOf(ctx, p)
		if err != nil {
			return found, err
		}
		info, err := server.info(ctx)
		if err != nil {
			return found, err
		}
		found[p] = fmt.Sprint(server.client.Options().Addr, " ", info["run_id"])
	}
	return found, nil
}

// undisturbed fails a long job if a partition changed hands meanwhile: a scan would then have
// missed keys, and writes that waited for no replica may be lost.
func (s *Store) undisturbed(ctx context.Context, job func(owners) error) error {
	before, err := s.owners(ctx)
	if err != nil {
		return err
	}
	if err := job(before); err != nil {
		return err
	}
	after, err := s.owners(ctx)
	if err == nil && after != before {
		return errors.New("a restart, failover or resharding of Redis got in the way: try again")
	}
	return err
}

// keys yields pages of all the store's keys, scanning each server once. A key may come twice.
func (s *Store) keys(ctx context.Context, servers owners) iter.Seq2[reply, error] {
	return func(yield func(reply, error) bool) {
		for p := range partition(partitions) {
			if slices.Contains(servers[:p], servers[p]) {
				continue
			}
			for page, err := range s.scan(ctx, p, keyPrefix, "scan") {
				if !yield(page, err) || err != nil {
					return
				}
			}
		}
	}
}
