package redis

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/bot"
)

// lossyProxy stands before a server, and can cut a connection in place of passing a reply on.
type lossyProxy struct {
	url string
	// passThenCut counts replies down, and the one that brings it to zero is lost.
	passThenCut atomic.Int64
}

func startLossyProxy(t *testing.T, server *redistest.Server) *lossyProxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	proxy := &lossyProxy{url: "redis://" + listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go proxy.relay(client, server.Addr)
		}
	}()
	return proxy
}

func (p *lossyProxy) relay(client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	go io.Copy(server, client) //nolint:errcheck // it ends when either side closes
	buffer := make([]byte, 1<<16)
	for {
		n, err := server.Read(buffer)
		if err != nil || p.passThenCut.Add(-1) == 0 {
			return
		}
		if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// losing runs a call, and loses the nth reply to it.
func (p *lossyProxy) losing(t *testing.T, nth int64, call func() error) {
	t.Helper()
	p.passThenCut.Store(nth)
	must(t, call())
	if p.passThenCut.Load() >= 0 {
		t.Fatal("no reply was lost and then sent again")
	}
}

func TestCallsWhoseReplyWasLostTakeEffectOnce(t *testing.T) {
	server := redistest.Start(t)
	for _, script := range []*script{submitScript, commitScript, claimScript, takeScript} {
		must(t, admin(t, server).ScriptLoad(t.Context(), script.source).Err())
	}
	proxy := startLossyProxy(t, server)
	store, ctx, now := open(t, proxy.url), t.Context(), time.Now()
	primary, err := store.serverOf(ctx, 0)
	must(t, err)
	primary.durability.Store(&durability{expires: now.Add(time.Hour)}) // keeps INFO out of the replies counted

	var first, second bot.Receipt
	proxy.losing(t, 1, func() (err error) { first, err = store.Submit(ctx, mention("first")); return err })
	proxy.losing(t, 1, func() (err error) { second, err = store.Submit(ctx, mention("second")); return err })
	if !first.Accepted || first.Claimed == nil || len(first.Claimed.Inbox) != 1 || !second.Accepted || second.Claimed != nil {
		t.Fatalf("got receipts %+v and %+v", first, second)
	}

	for i, release := range []bot.Release{bot.Keep, bot.ReleaseNow} {
		proxy.losing(t, 1, func() error {
			committed, err := store.Commit(ctx, first.Claimed.Lease, bot.Change{
				Version: int64(i + 1), Now: now, Append: [][]byte{{1}}, Audit: []bot.AuditRow{{At: now}}, Release: release,
			})
			if committed.Released != (release == bot.ReleaseNow) {
				t.Errorf("release %d gave %+v", release, committed)
			}
			return err
		})
	}
	if heads, err := store.AuditHeads(ctx); err != nil || heads[partitionOf(thread)].Seq != 2 {
		t.Errorf("got audit heads %v, %v", heads, err)
	}

	var claimed []bot.Thread
	proxy.losing(t, 2, func() (err error) { claimed, _, err = store.Claim(ctx, claimNow(5)); return err })
	if len(claimed) != 1 || len(claimed[0].Inbox) != 2 || len(claimed[0].Transcript) != 2 || claimed[0].Failures != 0 {
		t.Fatalf("claimed %+v", claimed)
	}

	for use := range 2 {
		proxy.losing(t, 1, func() error {
			ok, _, err := store.Take(ctx, "key", 2, time.Minute, now)
			if !ok {
				t.Errorf("use %d of 2 was refused", use+1)
			}
			return err
		})
	}
}
