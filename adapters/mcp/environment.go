package mcp

import (
	"slices"
	"strings"
)

// inherited names, in upper case, the variables that a child gets from us, apart from LC_*.
var inherited = strings.Fields(`
	PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE TMPDIR TMP TEMP
	XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
	APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA
	PROGRAMFILES PROGRAMFILES(X86) SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR
`)

// childEnvironment is never nil, which os/exec would take to mean all of ours.
func childEnvironment(ours []string, configured map[string]string) []string {
	environment := []string{}
	for _, variable := range ours {
		name, _, _ := strings.Cut(variable, "=")
		if name = strings.ToUpper(name); slices.Contains(inherited, name) || strings.HasPrefix(name, "LC_") {
			environment = append(environment, variable)
		}
	}
	for name, value := range configured {
		environment = append(environment, name+"="+value) // of two with one name, os/exec keeps the later
	}
	return environment
}
