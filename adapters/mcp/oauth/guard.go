package oauth

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/countersign/countersign/internal/sendonce"
)

const requestTime = 15 * time.Second

var errPrivate = errors.New("it is a private address, which needs oauth.allow_private")

// notPublic adds to what netip knows: shared, reserved and test ranges, and those that embed IPv4.
var notPublic = func() (prefixes []netip.Prefix) {
	for text := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 192.0.2.0/24 198.18.0.0/15
		198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ::/64 64:ff9b:1::/48 100::/64 2001::/32 2001:db8::/32 2002::/16 fec0::/10`) {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
}()

// nat64 is how an IPv6-only network reaches every IPv4 address, public or not.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func isPublic(address netip.Addr) bool {
	if address = address.Unmap().WithZone(""); nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(address) })
}

// guard keeps the addresses that a server names from reaching into our own network.
type guard struct {
	own              *url.URL
	allowPrivate     bool
	open, publicOnly *http.Transport
}

func guardedClient(own *url.URL, allowPrivate bool) *http.Client {
	// Checking the address being dialled leaves no time for a name to change its meaning.
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if target, err := netip.ParseAddrPort(address); err != nil || !isPublic(target.Addr()) {
			return errPrivate
		}
		return nil
	}}
	return &http.Client{
		Timeout: requestTime,
		Transport: guard{
			own: own, allowPrivate: allowPrivate,
			open:       &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, Protocols: sendonce.Protocols()},
			publicOnly: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, Protocols: sendonce.Protocols()},
		},
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if via[0].Method != http.MethodGet || len(via) > 3 {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if g.allowPrivate || sameOrigin(request.URL, g.own) {
		return g.open.RoundTrip(request)
	}
	if proxy, _ := g.open.Proxy(request); proxy == nil {
		return g.publicOnly.RoundTrip(request)
	}
	// The proxy does the dialling, so the best that we can do is to look first.
	addresses, err := net.DefaultResolver.LookupNetIP(request.Context(), "ip", request.URL.Hostname())
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether it is private, which oauth.allow_private would waive: %w", err)
	}
	if slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !isPublic(a) }) {
		return nil, errPrivate
	}
	return g.open.RoundTrip(request)
}

func sameOrigin(a, b *url.URL) bool {
	host := func(u *url.URL) string {
		if u.Scheme == "https" {
			return strings.TrimSuffix(u.Host, ":443")
		}
		return strings.TrimSuffix(u.Host, ":80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(host(a), host(b))
}

// checkAddress allows plain HTTP only to a server that the operator reaches that way too.
func (s *Server) checkAddress(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != s.address.Scheme {
		return nil, fmt.Errorf("%.200q is not an https address", address)
	}
	return parsed, nil
}
