package slacktest

import (
	"slices"
	"strings"
)

var installedScopes = strings.Fields(`app_mentions:read channels:history channels:read chat:write files:read files:write
	groups:history groups:read im:history im:read im:write mpim:history mpim:read usergroups:read users:read`)

// methodScopes has the methods whose scope does not depend on the kind of channel.
var methodScopes = map[string]string{
	"chat.postMessage": "chat:write", "chat.postEphemeral": "chat:write", "chat.update": "chat:write", "chat.delete": "chat:write",
	"chat.startStream": "chat:write", "chat.appendStream": "chat:write", "chat.stopStream": "chat:write",
	"users.info": "users:read", "users.list": "users:read", "usergroups.users.list": "usergroups:read",
	"files.info": "files:read", "files.getUploadURLExternal": "files:write", "files.completeUploadExternal": "files:write",
}

// RevokeScopes reinstalls the app with all of its scopes but these.
func (s *Server) RevokeScopes(scopes ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revoked = scopes
}

func (s *Server) scopesHeader() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	granted := slices.DeleteFunc(slices.Clone(installedScopes), func(scope string) bool { return slices.Contains(s.revoked, scope) })
	return strings.Join(granted, ",")
}
