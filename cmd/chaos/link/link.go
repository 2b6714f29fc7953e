// Package link is a TCP proxy on loopback that can be made to fail as a network does.
package link

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Link forwards connections to one target. It is safe for concurrent use.
type Link struct {
	// Addr is where clients connect.
	Addr string

	listener net.Listener
	watched  []byte
	seen     atomic.Bool
	down     atomic.Bool
	delay    atomic.Int64
	toLose   atomic.Int64

	mu      sync.Mutex
	clients map[net.Conn]bool
}

// Open starts a Link, which looks out for the watched text in all that clients send.
func Open(ctx context.Context, target, watched string) (*Link, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{Addr: listener.Addr().String(), listener: listener, watched: []byte(watched), clients: map[net.Conn]bool{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.serve(ctx, client, target)
		}
	}()
	return l, nil
}

func (l *Link) serve(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	l.mu.Lock()
	l.clients[client] = true
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.clients, client)
	}()
	if l.down.Load() {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		var recent []byte
		l.pump(client, server, func(data []byte) bool {
			recent = append(recent, data...)
			if bytes.Contains(recent, l.watched) {
				l.seen.Store(true)
			}
			recent = append(recent[:0], recent[max(len(recent)-len(l.watched), 0):]...)
			return true
		})
	}()
	l.pump(server, client, func([]byte) bool { return l.toLose.Load() <= 0 || l.toLose.Add(-1) < 0 })
}

func (l *Link) pump(from, to net.Conn, passes func([]byte) bool) {
	for buffer := make([]byte, 16<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || !passes(buffer[:n]) {
			return
		}
		time.Sleep(time.Duration(l.delay.Load()))
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// Drop ends the open connections.
func (l *Link) Drop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for client := range l.clients {
		_ = client.Close() // it may be closed already
	}
}

// Cut ends the open connections, and every new one until Mend.
func (l *Link) Cut() {
	l.down.Store(true)
	l.Drop()
}

// Slow delays each piece of data, both ways, until Mend.
func (l *Link) Slow(delay time.Duration) { l.delay.Store(int64(delay)) }

// LoseReplies ends the connection in place of each of the target's next replies.
func (l *Link) LoseReplies(count int) { l.toLose.Store(int64(count)) }

// Mend ends every fault.
func (l *Link) Mend() {
	l.down.Store(false)
	l.delay.Store(0)
	l.toLose.Store(0)
}

// CarriedWatched reports whether a client has sent the watched text.
func (l *Link) CarriedWatched() bool { return l.seen.Load() }

// Close stops the Link.
func (l *Link) Close() {
	_ = l.listener.Close() // it may be closed already
	l.Cut()
}
