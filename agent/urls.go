package agent

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

var (
	// urlStart also takes the slash-free forms that browsers and fetch tools accept.
	urlStart = regexp.MustCompile(`(?i)\b(?:[a-z][a-z0-9+.-]*://|(?:https?|wss?|ftp):[^\s]|www\.[a-z0-9])|^(?://|\\\\)[a-z0-9]`)
	// urlKey marks arguments whose whole value is an address, with or without a scheme.
	urlKey = regexp.MustCompile(`(?i)(?:url|uri|href|link|host|hostname|domain|endpoint)s?$`)
	// jsonEscapes are how a URL is commonly spelled inside a tool's JSON output.
	jsonEscapes = strings.NewReplacer(`\/`, "/", `\u0026`, "&", "&amp;", "&")
)

// InventedURL finds a URL in the arguments that no person or tool result supplied. Once the model has
// read outside text, such a URL is how that text could make a read-only tool carry data away.
func (c *Conversation) InventedURL(arguments Arguments) (url string, found bool) {
	if !c.Exposed {
		return "", false
	}
	var value any
	_ = json.Unmarshal([]byte(arguments.String()), &value) // a number past float64 is skipped, the rest is read
	for _, url := range appendURLs(nil, "", value) {
		if !c.supplied(url) {
			return url, true
		}
	}
	return "", false
}

func appendURLs(urls []string, key string, value any) []string {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			urls = appendURLs(appendURLs(urls, "", name), name, member)
		}
	case []any:
		for _, item := range value {
			urls = appendURLs(urls, key, item)
		}
	case string:
		// URL parsers skip tabs and line breaks, and encode spaces, so neither ends an address.
		whole := strings.TrimSpace(strings.NewReplacer("\t", "", "\n", "", "\r", "").Replace(value))
		if start := urlStart.FindStringIndex(whole); start != nil && start[0] == 0 ||
			urlKey.MatchString(key) && strings.Contains(whole, ".") {
			return append(urls, whole)
		}
		for word := range strings.FieldsSeq(value) {
			if start := urlStart.FindStringIndex(word); start != nil {
				urls = append(urls, strings.TrimRight(word[start[0]:], `.,;:!?)]>"'`))
			}
		}
	}
	return urls
}

func (c *Conversation) supplied(url string) bool {
	if strings.HasPrefix(url, "file:///") {
		return true
	}
	// People leave out the scheme, and the model adds it.
	url = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(url, "https://"), "http://"), "/")
	for _, message := range c.transcript {
		// If the model wrote it first, a result that has it is only an echo.
		if slices.ContainsFunc(message.Calls, func(call ToolCall) bool { return strings.Contains(call.Arguments, url) }) {
			return false
		}
		if message.Role != RoleAssistant && !message.FromHarness && (mentions(message.Text, url) || mentions(jsonEscapes.Replace(message.Text), url)) {
			return true
		}
	}
	return false
}

// mentions reports whether text has the whole of url. A part would not do: which part the model
// picks is itself a message.
func mentions(text, url string) bool {
	for offset := 0; ; {
		i := strings.Index(text[offset:], url)
		if i < 0 || url == "" {
			return false
		}
		before, after := text[:offset+i], strings.TrimLeft(text[offset+i+len(url):], "/.,;:!?")
		startsHere := before == "" || strings.HasSuffix(before, "://") || isURLBoundary(before[len(before)-1])
		if startsHere && (after == "" || isURLBoundary(after[0])) {
			return true
		}
		offset += i + 1
	}
}

func isURLBoundary(b byte) bool {
	return b <= ' ' || b >= 0x80 || strings.IndexByte("\"'`<>()[]{}|\\*", b) >= 0
}
