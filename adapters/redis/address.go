package redis

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	goredis "github.com/redis/go-redis/v9"
)

// protocol is RESP2: nothing here needs RESP3, under which go-redis looks for pushed messages
// round every reply.
const protocol = 2

// address is a store URL, split into what go-redis reads and what we add.
type address struct {
	url *url.URL
	// topology is what follows "+" in the scheme.
	topology                           string
	caFile                             string
	sentinelUsername, sentinelPassword string
}

func parseAddress(raw string) (*address, error) {
	// A password with a bare "/", "?" or "#" spills into the URL's other parts, which errors quote.
	parsed, err := url.Parse(raw)
	if err != nil || parsed.Opaque != "" || strings.Contains(parsed.Path+parsed.RawQuery, "@") || strings.Contains(raw, "#") {
		return nil, errors.New("it is not like redis://user:password@host:6379/0; special characters in a password must be percent-encoded")
	}
	a := &address{url: parsed}
	parsed.Scheme, a.topology, _ = strings.Cut(parsed.Scheme, "+")
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return nil, errors.New("special characters in its options must be percent-encoded")
	}
	for name, value := range map[string]*string{
		"ca_file": &a.caFile, "sentinel_username": &a.sentinelUsername, "sentinel_password": &a.sentinelPassword,
	} {
		*value = query.Get(name)
		query.Del(name)
	}
	parsed.RawQuery = query.Encode()
	return a, nil
}

// connect makes the client. It dials only when it is first used.
func (a *address) connect() (client goredis.UniversalClient, database int, err error) {
	switch a.topology {
	case "":
		options, err := goredis.ParseURL(a.url.String())
		if err != nil {
			return nil, 0, err
		}
		if err := a.trustCAFile(options.TLSConfig); err != nil {
			return nil, 0, err
		}
		options.Protocol = protocol
		return goredis.NewClient(options), options.DB, nil

	case "sentinel":
		options, err := goredis.ParseFailoverURL(a.url.String())
		if err != nil {
			return nil, 0, err
		}
		if options.MasterName == "" || options.RouteByLatency || options.RouteRandomly || options.ReplicaOnly {
			return nil, 0, errors.New("a Sentinel URL needs ?master_name=NAME, and no option that reads from replicas")
		}
		if err := a.trustCAFile(options.TLSConfig); err != nil {
			return nil, 0, err
		}
		options.Protocol = protocol
		// go-redis gives the URL's user to the sentinels; here it is Redis's, as in the other forms.
		options.Username, options.Password = options.SentinelUsername, options.SentinelPassword
		options.SentinelUsername, options.SentinelPassword = a.sentinelUsername, a.sentinelPassword
		return goredis.NewFailoverClient(options), options.DB, nil

	case "cluster":
		options, err := goredis.ParseClusterURL(a.url.String())
		if err != nil {
			return nil, 0, err
		}
		if err := a.trustCAFile(options.TLSConfig); err != nil {
			return nil, 0, err
		}
		options.Protocol = protocol
		if options.MaxRetries == 0 {
			// Calls go straight to a node's client, which by default never resends.
			options.MaxRetries = 3
		}
		return goredis.NewClusterClient(options), 0, nil
	}
	return nil, 0, fmt.Errorf("the scheme may end in +sentinel or +cluster, not +%s", a.topology)
}

func (a *address) trustCAFile(config *tls.Config) error {
	if a.caFile == "" {
		return nil
	}
	if config == nil {
		return errors.New("ca_file needs a scheme that starts with rediss")
	}
	certificates, err := os.ReadFile(a.caFile)
	if err != nil {
		return fmt.Errorf("ca_file: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(certificates) {
		return fmt.Errorf("ca_file %s holds no PEM certificate", a.caFile)
	}
	return nil
}

// withoutPasswords guards against a server that does not know AUTH, and quotes it back.
func (a *address) withoutPasswords(err error) error {
	password, _ := a.url.User.Password()
	for _, password := range []string{password, a.sentinelPassword} {
		if password != "" && strings.Contains(err.Error(), password) {
			err = errors.New(strings.ReplaceAll(err.Error(), password, "[password]"))
		}
	}
	return err
}
