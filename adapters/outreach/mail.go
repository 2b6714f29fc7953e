package outreach

import (
	"context"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"github.com/countersign/countersign/agent"
)

// SMTP is the mail server for contacts that have an Email.
type SMTP struct {
	// Address is host:port. Port 465 means TLS from the start; any other, STARTTLS.
	Address  string
	From     string
	Username string
	Password string
}

const sendTimeout = 30 * time.Second

type mailCourier struct {
	client   *mail.Client
	from, to *netmail.Address
}

func newMailCourier(smtp SMTP, to string) (c mailCourier, err error) {
	if c.to, err = netmail.ParseAddress(to); err != nil {
		return c, fmt.Errorf("its e-mail address: %w", err)
	}
	if c.from, err = netmail.ParseAddress(smtp.From); err != nil {
		return c, fmt.Errorf("the sender's e-mail address: %w", err)
	}
	host, portText, _ := net.SplitHostPort(smtp.Address) // a bad address leaves no port
	port, err := strconv.Atoi(portText)
	if err != nil {
		return c, errors.New("the mail server's address must be host:port")
	}
	options := []mail.Option{mail.WithPort(port), mail.WithTimeout(sendTimeout), mail.WithTLSPolicy(mail.TLSMandatory)}
	login := mail.SMTPAuthAutoDiscover
	if port == mail.DefaultPortSSL {
		options = append(options, mail.WithSSL())
	} else if host == "localhost" || net.ParseIP(host).IsLoopback() {
		options, login = append(options, mail.WithTLSPolicy(mail.NoTLS)), mail.SMTPAuthPlainNoEnc
	}
	if smtp.Username != "" {
		options = append(options, mail.WithSMTPAuth(login), mail.WithUsername(smtp.Username), mail.WithPassword(smtp.Password))
	}
	c.client, err = mail.NewClient(host, options...)
	return c, err
}

func (c mailCourier) plan(_ context.Context, call agent.Invocation, letter letter) (sendFunc, error) {
	// A mail reader would decode this into other words than the approver read.
	if _, rest, found := strings.Cut(letter.Subject, "=?"); found && strings.Contains(rest, "?=") {
		return nil, errors.New("the subject must not hold an encoded word (=?...?=)")
	}
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.FromMailAddress(c.from)
	message.ToMailAddress(c.to)
	message.Subject(letter.Subject)
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	// Every line of the text is quoted, so none can pass for the line that says who asked.
	quoted := strings.NewReplacer("\n", "\n> ", "\u2028", "\n> ", "\u2029", "\n> ").Replace(letter.Message)
	message.SetBodyString(mail.TypeTextPlain, fmt.Sprintf("Sent at the request of %s:\n\n> %s\n", signature(call.Requester), quoted))
	return func(ctx context.Context) error { return c.send(ctx, message) }, nil
}

func (c mailCourier) send(ctx context.Context, message *mail.Msg) error {
	session, err := c.client.DialToSMTPClientWithContext(ctx)
	if err != nil {
		return notSent(fmt.Errorf("connect to the mail server: %w", err))
	}
	defer func() { _ = c.client.CloseWithSMTPClient(session) }() // the message's fate is settled by then
	if ctx.Err() != nil {
		return notSent(context.Cause(ctx))
	}
	err = c.client.SendWithSMTPClient(session, message)
	failure, ok := errors.AsType[*mail.SendError](err)
	switch {
	case message.IsDelivered():
		return nil
	case ok && failure.ErrorCode() >= 400:
		return refusal{err}
	case ok && failure.Reason != mail.ErrSMTPDataClose:
		return notSent(err) // a server acts only on a message whose end it has seen
	}
	return fmt.Errorf("the mail server did not confirm the message: %w", err)
}
