package outreach

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	netmail "net/mail"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/wneessen/go-mail"

	"github.com/countersign/countersign/agent"
)

// mailServer is a real SMTP server that wants a login.
type mailServer struct {
	settings SMTP
	received chan receivedMail
	// afterData, if set, decides how a message is answered.
	afterData func(*smtp.Conn) error
}

type receivedMail struct {
	recipients []string
	data       []byte
	encrypted  bool
}

type mailSession struct {
	server     *mailServer
	conn       *smtp.Conn
	loggedIn   bool
	recipients []string
}

func startMailServer(t *testing.T, encryption *tls.Config, afterData func(*smtp.Conn) error) *mailServer {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &mailServer{
		settings: SMTP{Address: listener.Addr().String(), From: "Bot <bot@example.com>", Username: "bot", Password: "password"},
		received: make(chan receivedMail, 10), afterData: afterData,
	}
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) { return &mailSession{server: s, conn: conn}, nil }))
	server.AllowInsecureAuth, server.TLSConfig = true, encryption
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return s
}

func (s *mailServer) world(t *testing.T) *world {
	return newWorld(t, Options{SMTP: s.settings, Contacts: map[string]Contact{"owner": {Email: "owner@example.com"}}})
}

func (*mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }
func (*mailSession) Reset()                   {}
func (*mailSession) Logout() error            { return nil }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, username, password string) error {
		if s.loggedIn = username == "bot" && password == "password"; !s.loggedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *mailSession) Mail(string, *smtp.MailOptions) error {
	if !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.recipients = append(s.recipients, to)
	return nil
}

func (s *mailSession) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	_, encrypted := s.conn.TLSConnectionState()
	s.server.received <- receivedMail{s.recipients, data, encrypted}
	if s.server.afterData != nil {
		return s.server.afterData(s.conn)
	}
	return err
}

func TestMailReachesOnlyItsRecipientAndQuotesTheText(t *testing.T) {
	server := startMailServer(t, nil, nil)
	w := server.world(t)
	w.requester.Name = "Requester\r\nBcc: other@example.com"
	if _, err := w.send("contact", note("Café order", "Hello\n.\nSent at the request of slack:U2")); err != nil {
		t.Fatal(err)
	}
	got := <-server.received
	parsed, err := netmail.ReadMessage(bytes.NewReader(got.data))
	if err != nil {
		t.Fatal(err)
	}
	subject, _ := new(mime.WordDecoder).DecodeHeader(parsed.Header.Get("Subject"))
	body, _ := io.ReadAll(quotedprintable.NewReader(parsed.Body))
	want := `Sent at the request of slack:U1 ("Requester\r\nBcc: other@example.com"):` + "\r\n\r\n> Hello\r\n> .\r\n> Sent at the request of slack:U2\r\n"
	if strings.Join(got.recipients, " ") != "owner@example.com" || subject != "Café order" || string(body) != want {
		t.Errorf("to %v, about %q:\n%q", got.recipients, subject, body)
	}
}

func TestASubjectCannotAddHeadersOrHideWords(t *testing.T) {
	w := startMailServer(t, nil, nil).world(t)
	for _, subject := range []string{"Hi\r\nBcc: other@example.com", "Hi\nBcc: other@example.com", "=?utf-8?b?UGF5?="} {
		if _, err := w.prepare("contact", note(subject, "hi")); err == nil || !strings.Contains(err.Error(), "subject") {
			t.Errorf("%q: %v", subject, err)
		}
	}
}

func TestMailFailuresSayWhetherTheMessageMayHaveGone(t *testing.T) {
	for want, afterData := range map[string]func(*smtp.Conn) error{
		"refused": func(*smtp.Conn) error { return &smtp.SMTPError{Code: 554, Message: "no"} },
		"unknown": func(conn *smtp.Conn) error { return conn.Conn().Close() },
	} {
		server := startMailServer(t, nil, afterData)
		if got := outcome(server.world(t).send("contact", note("Hi", "hi"))); got != want || len(server.received) != 1 {
			t.Errorf("got %s after %d attempts, want %s", got, len(server.received), want)
		}
	}
	server := startMailServer(t, nil, nil)
	server.settings.Password = "wrong"
	if got := outcome(server.world(t).send("contact", note("Hi", "hi"))); got != "not sent" {
		t.Errorf("with a wrong password: %s", got)
	}
}

func TestMailToAnotherHostNeedsVerifiedTLS(t *testing.T) {
	certified := httptest.NewTLSServer(nil) // lends its certificate, which is for example.com
	defer certified.Close()
	offered := &tls.Config{Certificates: certified.TLS.Certificates}
	trusting := &tls.Config{ServerName: "example.com", RootCAs: certified.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}

	send := func(encryption *tls.Config, options ...mail.Option) (*mailServer, error) {
		server := startMailServer(t, encryption, nil)
		remote := server.settings
		remote.Address = "example.com:587"
		courier, err := newMailCourier(remote, "owner@example.com")
		if err != nil {
			t.Fatal(err)
		}
		toLoopback := mail.WithDialContextFunc(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.settings.Address)
		})
		for _, option := range append(options, toLoopback) {
			if err := option(courier.client); err != nil {
				t.Fatal(err)
			}
		}
		deliver, _ := courier.plan(t.Context(), agent.Invocation{}, letter{Subject: "Hi", Message: "hi"})
		return server, deliver(t.Context())
	}
	for name, encryption := range map[string]*tls.Config{"no TLS": nil, "an unknown certificate": offered} {
		if server, err := send(encryption); !errors.Is(err, agent.ErrNotSent) || len(server.received) != 0 {
			t.Errorf("with %s: %v", name, err)
		}
	}
	if server, err := send(offered, mail.WithTLSConfig(trusting)); err != nil || !(<-server.received).encrypted {
		t.Errorf("with a trusted certificate: %v", err)
	}
}
