package redis

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"
)

// serverInfo is the fields of INFO, which hosted Redis allows even where it forbids CONFIG.
type serverInfo map[string]string

func (s *server) ask(ctx context.Context, args ...any) (reply, error) {
	c := &call{args: args}
	r := &request{to: s, calls: []*call{c}}
	r.start(ctx)
	r.finish(ctx)
	return c.reply, c.err
}

func (s *server) info(ctx context.Context) (serverInfo, error) {
	text, err := s.ask(ctx, "info")
	if err != nil {
		return nil, err
	}
	info := serverInfo{}
	for line := range strings.Lines(text.text()) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			info[name] = value
		}
	}
	return info, nil
}

// setting reads what INFO does not show, if the server allows.
func (s *server) setting(ctx context.Context, name string) (value string, known bool) {
	pair, err := s.ask(ctx, "config", "get", name)
	return pair.at(1).text(), err == nil && pair.len() == 2
}

func (i serverInfo) atLeast(major, minor int) bool {
	var gotMajor, gotMinor int
	_, err := fmt.Sscanf(i["redis_version"], "%d.%d", &gotMajor, &gotMinor)
	return err == nil && (gotMajor > major || gotMajor == major && gotMinor >= minor)
}

func (i serverInfo) appendOnly() bool { return i["aof_enabled"] == "1" }

func (i serverInfo) onlineReplicas() (online int) {
	for n := 0; i["slave"+strconv.Itoa(n)] != ""; n++ {
		if strings.Contains(i["slave"+strconv.Itoa(n)], "state=online") {
			online++
		}
	}
	return online
}

// checkServers refuses settings that would lose threads, and logs once each that risks it.
func (s *Store) checkServers(ctx context.Context) error {
	checked, logged := map[*server]bool{}, map[string]bool{}
	for p := range partition(partitions) {
		server, err := s.serverOf(ctx, p)
		if err != nil {
			return err
		}
		if checked[server] {
			continue
		}
		checked[server] = true
		info, err := server.info(ctx)
		if err != nil {
			return err
		}
		if err := s.checkInfo(info); err != nil {
			return err
		}
		risk, err := server.persistenceRisk(ctx, info)
		if err != nil {
			return err
		}
		if risk != "" && !logged[risk] {
			logged[risk] = true
			s.log.WarnContext(ctx, "check Redis's persistence", "detail", risk)
		}
		server.durability.Store(durabilityOf(info))
	}
	if _, err := s.do(ctx, command(0, "publish", s.channel, "")); err != nil {
		s.log.WarnContext(ctx, "Redis refuses signals, so replicas will notice each other's work late", "channel", s.channel, "error", err)
	}
	return nil
}

func (s *Store) checkInfo(info serverInfo) error {
	_, cluster := s.client.(*goredis.ClusterClient)
	policy := info["maxmemory_policy"]
	switch {
	case info["redis_mode"] == "sentinel" || info["server_mode"] == "sentinel":
		return errors.New("it is a sentinel: use redis+sentinel://host:port?master_name=NAME")
	case info["cluster_enabled"] == "1" && !cluster:
		return errors.New("it is part of a cluster: use redis+cluster://")
	case !info.atLeast(6, 2):
		return fmt.Errorf("it is version %q, and 6.2 or later is needed", info["redis_version"])
	case info["role"] == "slave":
		return errors.New("it is a replica: name its primary")
	case strings.HasPrefix(policy, "allkeys-") && info["maxmemory"] != "0":
		return fmt.Errorf("maxmemory-policy %s would silently delete threads and approvals: set it to noeviction", policy)
	}
	return nil
}

func (s *server) persistenceRisk(ctx context.Context, info serverInfo) (string, error) {
	if !info.appendOnly() {
		if schedule, known := s.setting(ctx, "save"); known && schedule == "" {
			return "nothing is persisted, so restarting Redis loses every thread, approval and audit row: set appendonly yes", nil
		}
		return "there is no append-only file, so a crash of Redis loses all since its last snapshot: set appendonly yes", nil
	}
	switch fsync, _ := s.setting(ctx, "appendfsync"); {
	case fsync == "always":
		return "", nil
	case !info.atLeast(7, 2):
		return "Redis before 7.2 has no WAITAOF, so a power cut can lose the last acknowledged writes: upgrade, or set appendfsync always", nil
	case fsync == "no":
		return "", errors.New("with appendfsync no, a write is never confirmed to be on disk: set appendfsync always")
	case fsync == "everysec":
		return "with appendfsync everysec, each message waits up to a second for the disk: set appendfsync always", nil
	}
	return "", nil
}
