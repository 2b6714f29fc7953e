package link

import (
	"io"
	"net"
	"testing"
)

// openEcho gives a Link to a server that echoes, and passes on each byte that it gets.
func openEcho(t *testing.T) (*Link, <-chan byte) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	got := make(chan byte, 100)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for one := make([]byte, 1); ; {
					if _, err := conn.Read(one); err != nil {
						return
					}
					got <- one[0]
					_, _ = conn.Write(one)
				}
			}()
		}
	}()
	l, err := Open(t.Context(), listener.Addr().String(), "key")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l, got
}

// echoes sends the text a byte at a time, on a connection of its own.
func echoes(l *Link, text string) bool {
	conn, err := net.Dial("tcp", l.Addr)
	for i := 0; i < len(text) && err == nil; i++ {
		if _, err = conn.Write([]byte{text[i]}); err == nil {
			_, err = io.ReadFull(conn, make([]byte, 1))
		}
	}
	return err == nil && conn.Close() == nil
}

func TestALostReplyFollowsARequestThatArrived(t *testing.T) {
	l, got := openEcho(t)
	l.LoseReplies(1)
	if echoes(l, "a") || <-got != 'a' || !echoes(l, "b") {
		t.Error("exactly the first reply should be lost")
	}
}

func TestACutLinkCarriesNothingUntilItIsMended(t *testing.T) {
	l, got := openEcho(t)
	l.Cut()
	carried := echoes(l, "a")
	l.Mend()
	if carried || !echoes(l, "b") || <-got != 'b' {
		t.Error("only the second byte should arrive")
	}
}

func TestWatchedTextIsSeenAcrossPieces(t *testing.T) {
	l, _ := openEcho(t)
	if !echoes(l, "a ke y") || l.CarriedWatched() || !echoes(l, "a key") || !l.CarriedWatched() {
		t.Error("only the whole text should count")
	}
}
