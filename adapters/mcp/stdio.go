package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/mark3labs/mcp-go/client/transport"
)

var errOutputClosed = errors.New("it closed its output")

// attachChild starts the server's command and gives the connection its pipes.
func (d *dialer) attachChild(c *connection) error {
	child, err := d.startChild()
	if err != nil {
		return err
	}
	go func() {
		<-child.exited
		// Its last answer may still be in the pipe, which a grandchild can hold open for ever.
		pause(c.alive, d.timing.exit, nil)
		c.lose(errOutputClosed)
	}()
	pipes := transport.NewIO(&lineReader{pipe: child.stdout, lose: c.lose}, pipeWriter{child.stdin}, nil)
	transport.WithCommandLogger(quiet)(pipes)
	c.transport = pipeTransport{pipes, c.alive}
	c.release = func(reason error) error {
		child.stop(d.timing.exit)
		if errors.Is(reason, errOutputClosed) || isUnsent(reason) {
			return child.obituary()
		}
		return reason
	}
	return nil
}

type pipeTransport struct {
	*transport.Stdio
	// alive is the connection's, and says why the pipes closed.
	alive context.Context
}

// SendRequest returns when ctx ends, which mcp-go does not while it writes to a full pipe.
func (t pipeTransport) SendRequest(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	var response *transport.JSONRPCResponse
	done := make(chan error, 1)
	go func() {
		var err error
		response, err = t.Stdio.SendRequest(ctx, request)
		done <- err
	}()
	select {
	case err := <-done:
		if errors.Is(err, transport.ErrTransportClosed) {
			err = cmp.Or(context.Cause(t.alive), err)
		}
		return response, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// pipeWriter knows when a message did not even begin to leave.
type pipeWriter struct{ io.WriteCloser }

func (w pipeWriter) Write(message []byte) (int, error) {
	n, err := w.WriteCloser.Write(message)
	if err != nil && n == 0 {
		err = unsentError{err}
	}
	return n, err
}

// lineReader reports the end of a child's output and bounds its messages. mcp-go does neither.
type lineReader struct {
	pipe io.Reader
	lose func(error)
	// length counts the bytes of the current line.
	length int64
}

func (r *lineReader) Read(p []byte) (int, error) {
	n, err := r.pipe.Read(p)
	r.length += int64(n)
	if end := bytes.LastIndexByte(p[:n], '\n'); end >= 0 {
		r.length = int64(n - end - 1)
	}
	if r.length > transport.DefaultMaxMessageBytes {
		err = fmt.Errorf("it sent a message over the limit of %d MiB", transport.DefaultMaxMessageBytes>>20)
		r.lose(err)
	} else if err != nil {
		r.lose(errOutputClosed)
	}
	return n, err
}
