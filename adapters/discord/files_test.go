package discord

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"testing"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func TestFilesGoBothWaysWithinTheirLimits(t *testing.T) {
	r := newRig(t)
	rec := r.listen()
	sent := r.Send(discordtest.Post{From: r.ana, Channel: r.general, Text: discordtest.BotMention, Files: []discordtest.File{
		{Name: "a.txt", MediaType: "text/plain", Data: []byte("12345")},
	}})
	incoming := rec.next()
	file := incoming.Attachments[0]
	equal(t, "attachment", file, bot.Attachment{Name: "a.txt", MediaType: "text/plain", Size: 5, Ref: file.Ref})
	data, err := r.platform.Download(r.ctx, file, 5)
	r.ok(err)
	equal(t, "data", string(data), "12345")
	file.Size = 1
	if _, err := r.platform.Download(r.ctx, file, 4); err == nil {
		t.Error("a file that understates its size was read past the limit")
	}

	r.ok(r.platform.Upload(r.ctx, incoming.Place, agent.File{Name: "b\r\n\"c\".png", MediaType: "image/png", Data: []byte("png")}))
	want := []discordtest.File{{Name: `b "c".png`, MediaType: "image/png", Data: []byte("png")}}
	if got := r.only(r.Thread(sent.ID)).Files; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	err = r.platform.Upload(r.ctx, incoming.Place, agent.File{Data: make([]byte, uploadLimit+1)})
	equal(t, "too large", outcome(err), "refused: the file is larger than Discord's 10 MiB")
}

func TestDownloadsStayOnDiscordsHosts(t *testing.T) {
	r := newRig(t)
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another host was contacted") }))
	defer other.Close()
	redirector := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer redirector.Close()
	var err error
	r.platform.api, err = newAPI(redirector.URL, discordtest.BotToken)
	r.ok(err)
	for _, ref := range []string{other.URL, redirector.URL, redirector.URL + "@" + other.Listener.Addr().String()} {
		if _, err := r.platform.Download(r.ctx, bot.Attachment{Ref: ref}, 10); err == nil {
			t.Errorf("downloaded %s", ref)
		}
	}
	// These are only parsed.
	for ref, want := range map[string]bool{
		"https://cdn.discordapp.com/a": true, "https://media.discordapp.net/a": true,
		"http://cdn.discordapp.com/a": false, "https://cdn.discordapp.com.example/a": false,
	} {
		address, err := url.Parse(ref)
		r.ok(err)
		equal(t, ref, r.platform.hostsFiles(address), want)
	}
}
