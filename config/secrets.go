package config

import (
	"encoding/base64"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Secrets lists the values that must not reach a chat, a model or a log.
func (c *Config) Secrets() []string { return slices.Clone(c.secrets) }

// secretList gathers values that are secret by their place, their name or their look. It does not
// take every value, because masking a home folder or "production" would garble tool results.
type secretList []string

var (
	secretName = regexp.MustCompile(`(?i)(key|token|secret|passw(or)?d|passphrase|credentials?|cookie|signature|authorization)s?([^a-z]|$)` +
		`|(^|[^a-z])(pass|pat|auth|sig|bearer|jwt)([^a-z]|$)|[_-]pwd$`)
	// aboutSecret names a setting that goes with a secret and is not one, such as TOKEN_FILE.
	aboutSecret = regexp.MustCompile(`(?i)(file|path|dir|url|uri|endpoint|host|type|mode|method|name|user|prefix|provider|enabled|ttl|(max|project)[_-]?(tokens|key))$`)
	knownPrefix = regexp.MustCompile(`^(sk|rk|xox[a-z]|xapp|gh[pousr]|github_pat|glpat|ntn|secret|whsec|hf|sbp|lin_api)[-_][\w-]{10,}$|^(AKIA|AIza|eyJ)[\w.-]{16,}$`)
	longRun     = regexp.MustCompile(`[A-Za-z0-9]{24,}`)
	tokenShape  = regexp.MustCompile(`^[\w+=.-]+$`)

	schemeToken = regexp.MustCompile(`\b(Bearer|bearer|Basic) +([\w.~+/=-]+)`)
	namedValue  = regexp.MustCompile(`([\w-]+)"?\s*[=:]\s*"?([^\s";,&]+)`)
	embeddedURL = regexp.MustCompile(`[a-zA-Z][\w+.-]*://[^\s"]+`)
	// urlPassword also reads the URLs that net/url refuses, such as those that list several hosts.
	urlPassword = regexp.MustCompile(`://[^:/@]*:(.+)@`)

	plainHeaders = []string{"accept", "accept-encoding", "accept-language", "content-type", "user-agent", "origin", "mcp-protocol-version"}
)

// of completes the list with what c holds.
func (s *secretList) of(c *Config) []string {
	s.add(c.Model.APIKey, c.Slack.BotToken, c.Slack.AppToken, c.Slack.SigningSecret, c.Discord.Token, c.SMTP.Password, c.SecretKey)
	if fallback := c.Model.Fallback; fallback != nil {
		s.add(fallback.APIKey)
		s.addURL(fallback.BaseURL)
	}
	for _, address := range []string{c.Model.BaseURL, c.Store, c.Slack.APIURL, c.Discord.APIURL} {
		s.addURL(address)
	}
	for _, contact := range c.Contacts {
		s.add(contact.Secret)
		s.addURL(contact.Webhook)
	}
	for _, server := range c.Servers {
		s.addServer(server)
	}
	slices.Sort(*s)
	return slices.Compact(*s)
}

func (s *secretList) add(values ...string) {
	for _, value := range values {
		if value = strings.TrimSpace(value); value != "" {
			*s = append(*s, value)
		}
	}
}

func (s *secretList) addServer(server Server) {
	s.addURL(server.URL)
	s.add(server.OAuth.ClientSecret)
	for name, value := range server.Headers {
		if slices.Contains(plainHeaders, strings.ToLower(name)) {
			continue
		}
		s.add(value)
		s.addWithin(value)
		if _, token, ok := strings.Cut(value, " "); ok && strings.HasSuffix(strings.ToLower(name), "authorization") {
			s.add(token)
		}
	}
	for name, value := range server.Env {
		s.addNamed(name, value)
		s.addWithin(value)
	}
	flag := ""
	for _, arg := range server.Args {
		name, value, assigned := strings.Cut(arg, "=")
		if assigned && tokenShape.MatchString(name) {
			s.addNamed(name, value)
		}
		isFlag := strings.HasPrefix(arg, "-")
		if !isFlag {
			s.addNamed(flag, arg)
		}
		if flag = ""; isFlag && !assigned {
			flag = arg
		}
		s.addWithin(arg)
	}
}

// addNamed takes a value whose name or look says that it is a secret.
func (s *secretList) addNamed(name, value string) {
	named := secretName.MatchString(name) && !aboutSecret.MatchString(name) && !isFileName(value)
	if named || looksRandom(value) {
		s.add(value)
	}
}

// addWithin finds the secrets inside a longer value: a header, a connection string, a URL or JSON.
func (s *secretList) addWithin(text string) {
	for _, match := range schemeToken.FindAllStringSubmatch(text, -1) {
		s.add(match[2])
		if pair, err := base64.StdEncoding.DecodeString(match[2]); err == nil && match[1] == "Basic" {
			_, password, _ := strings.Cut(string(pair), ":")
			s.add(password)
		}
	}
	for _, match := range namedValue.FindAllStringSubmatch(schemeToken.ReplaceAllString(text, ";"), -1) {
		s.addNamed(match[1], match[2])
	}
	for _, address := range embeddedURL.FindAllString(text, -1) {
		s.addURL(address)
	}
}

func (s *secretList) addURL(address string) {
	if match := urlPassword.FindStringSubmatch(address); match != nil {
		s.add(match[1])
	}
	u, err := url.Parse(address)
	if err != nil {
		return
	}
	password, _ := u.User.Password()
	s.add(password)
	for _, part := range append(strings.Split(u.Path, "/"), u.User.Username()) {
		s.addNamed("", part)
	}
	for name, values := range u.Query() {
		for _, value := range values {
			s.addNamed(name, value)
		}
	}
}

func looksRandom(value string) bool {
	value = strings.TrimSpace(value)
	run := longRun.FindString(value)
	mixed := strings.ContainsAny(run, "0123456789") && strings.Trim(run, "0123456789") != ""
	return knownPrefix.MatchString(value) || (mixed && tokenShape.MatchString(value))
}

// isFileName asks for an extension or a dot folder, since a Base64 key can start with a slash too.
func isFileName(value string) bool {
	value = filepath.ToSlash(value)
	return strings.HasPrefix(value, "./") || strings.HasPrefix(value, "~/") || (filepath.IsAbs(value) && strings.Contains(value, "."))
}
