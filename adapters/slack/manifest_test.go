package slack_test

import (
	"encoding/json"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func linkedManifest(t *testing.T, features slack.Features) string {
	link, err := url.Parse(features.CreateAppURL())
	if err != nil {
		t.Fatal(err)
	}
	return link.Query().Get("manifest_json")
}

func TestShippedManifestIsTheDefaultOne(t *testing.T) {
	file, err := os.ReadFile("../../deploy/slack-manifest.yaml")
	var shipped, linked any
	if err != nil || yaml.Unmarshal(file, &shipped) != nil || json.Unmarshal([]byte(linkedManifest(t, slack.Features{})), &linked) != nil {
		t.Fatal("a manifest cannot be read", err)
	}
	if !reflect.DeepEqual(shipped, linked) {
		t.Errorf("the file has\n%v\nand the link\n%v", shipped, linked)
	}
}

func TestManifestFollowsTheFeatures(t *testing.T) {
	const address = "https://bot.example.com/slack/events?a=1+2"
	manifest := linkedManifest(t, slack.Features{EventsURL: address, Agent: true})
	for text, times := range map[string]int{
		`"socket_mode_enabled":false`: 1, `"request_url":"` + address + `"`: 2, "agent_view": 1, "assistant:write": 1, "agent_session_stopped": 1,
	} {
		if strings.Count(manifest, text) != times {
			t.Errorf("%s should appear %d times in %s", text, times, manifest)
		}
	}
}

func TestMissingScopesAreNamed(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	if missing, known := r.platform.MissingScopes(); !known || len(missing) > 0 {
		t.Errorf("a full install lacks %v; known: %t", missing, known)
	}
	r.fake.RevokeScopes("users:read", "files:write")
	missing, _ := r.newPlatform().MissingScopes()
	if len(missing) != 2 || missing[0].Name != "files:write" || missing[0].Essential || missing[1].Name != "users:read" || !missing[1].Essential {
		t.Errorf("missing: %v", missing)
	}
	if _, err := r.platform.Account(r.ctx, person(r.ana), agent.Place{}); refusal(err) != "missing_scope (the app needs users:read)" {
		t.Errorf("a lookup without its scope: %v", err)
	}
}

func TestAppTokenIsCheckedWithSlack(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	r.check(r.platform.CheckAppToken(r.ctx))
	err := r.newPlatform(func(o *slack.Options) { o.AppToken = "xapp-stale" }).CheckAppToken(r.ctx)
	if refusal(err) != "invalid_auth" || !strings.Contains(err.Error(), "SLACK_APP_TOKEN") {
		t.Errorf("a stale token: %v", err)
	}
}

func TestMessageForNobodyGrowsAtTheTopOfAChannel(t *testing.T) {
	r := newRig(t, slacktest.Options{Agent: true})
	digest, began := bot.Outgoing{Place: agent.Place{Platform: slack.Name, Channel: r.channel}, Key: "digest"}, time.Now()
	r.platform.ShowStatus(digest.Place, bot.StatusWorking, "Digest")
	id := r.post(draft(digest, "Monday"))
	r.edit(id, final(digest, "Monday's digest"))
	r.platform.ShowStatus(digest.Place, bot.StatusIdle, "")
	found, err := r.platform.Find(r.ctx, digest, began)
	r.check(err)
	if shown := r.only(r.fake.Thread(r.channel, "")); shown.Text != "Monday's digest" || shown.Streaming || found != id {
		t.Errorf("shown %+v; found %q, want %q", shown, found, id)
	}
}
