package mcptest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
)

// accountHeader stands for being logged in at the Issuer.
const accountHeader = "X-Test-Account"

// Browser keeps cookies, follows redirects, and consents at an Issuer as one account. With the
// empty account it declines.
type Browser struct {
	Client  *http.Client
	account string
}

// NewBrowser has no cookies yet.
func NewBrowser(account string) *Browser {
	jar, _ := cookiejar.New(nil) // it never fails
	return &Browser{&http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}, account}
}

// SignIn takes a new Browser through a sign-in link. The error has the page that refused.
func SignIn(ctx context.Context, link, account string) error {
	browser := NewBrowser(account)
	page, err := browser.Open(ctx, link)
	if err == nil {
		_, err = browser.Submit(ctx, link, page)
	}
	return err
}

// Open gets a page. Any status of 400 or more is an error.
func (b *Browser) Open(ctx context.Context, address string) (page string, err error) {
	return b.visit(ctx, http.MethodGet, address, nil)
}

var hiddenField = regexp.MustCompile(`type="hidden" name="([^"]*)" value="([^"]*)"`)

// Submit posts the form of a page.
func (b *Browser) Submit(ctx context.Context, address, page string) (next string, err error) {
	form := url.Values{}
	for _, field := range hiddenField.FindAllStringSubmatch(page, -1) {
		form.Set(field[1], field[2])
	}
	return b.visit(ctx, http.MethodPost, address, form)
}

func (b *Browser) visit(ctx context.Context, method, address string, form url.Values) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set(accountHeader, b.account)
	response, err := b.Client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		return "", fmt.Errorf("%s: %s", response.Status, page)
	}
	return string(page), err
}
