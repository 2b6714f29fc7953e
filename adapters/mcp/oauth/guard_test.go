package oauth

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

func TestWhichAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808",
		false: `127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 0.0.0.0 0.1.2.3 224.0.0.1
			255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 fe80::1%eth0 fd00:ec2::254 fec0::1%eth0 64:ff9b::a00:1 2002:a00:1::`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want public %t", address, want)
			}
		}
	}
}

func TestNeitherANameNorARedirectLeadsToAPrivateAddress(t *testing.T) {
	inner := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the private server was reached") }))
	defer inner.Close()
	own := httptest.NewServer(http.RedirectHandler(inner.URL, http.StatusFound))
	defer own.Close()
	address, _ := url.Parse(own.URL)
	for _, target := range []string{inner.URL, strings.Replace(inner.URL, "127.0.0.1", "localhost", 1), own.URL} {
		response, err := guardedClient(address, false).Get(target)
		if err == nil {
			response.Body.Close()
		}
		if !errors.Is(err, errPrivate) {
			t.Errorf("%s gave %v", target, err)
		}
	}
}

func TestASecureServerMayNameOnlySecureAddresses(t *testing.T) {
	s := &Server{address: &url.URL{Scheme: "https", Host: "shop.example"}}
	for address, want := range map[string]bool{"https://id.example/a": true, "http://id.example/a": false, "javascript:alert(1)": false, "/a": false} {
		if _, err := s.checkAddress(address); (err == nil) != want {
			t.Errorf("%s gave %v", address, err)
		}
	}
}
