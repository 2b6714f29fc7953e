package slack_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func TestAttachmentsAreDownloadedWithinALimit(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	r.listen()
	data := []byte("12345")
	r.fake.Send(slacktest.Post{From: r.ana, Channel: r.channel, Text: slacktest.BotMention, Files: []slacktest.File{
		{Name: "a.txt", MediaType: "text/plain", Data: data}, {Data: data, Withheld: true}, {Data: data, Forbidden: true}, {External: true},
	}})
	files := next(r, r.messages).Attachments
	if len(files) != 3 || files[0].Name != "a.txt" || files[0].MediaType != "text/plain" || files[0].Size != 5 {
		t.Fatalf("got %+v", files)
	}
	understated := bot.Attachment{Ref: files[0].Ref, Size: 1}
	for _, file := range []bot.Attachment{files[0], files[1], understated} {
		if got, err := r.platform.Download(r.ctx, file, 5); string(got) != "12345" {
			t.Errorf("%+v: got %q, %v", file, got, err)
		}
		if got, err := r.platform.Download(r.ctx, file, 4); err == nil {
			t.Errorf("%+v: read %q past the limit", file, got)
		}
	}
	if got, err := r.platform.Download(r.ctx, files[2], 1000); err == nil {
		t.Errorf("the sign-in page passed for the file: %q", got)
	}
}

func TestTheTokenGoesToNoOtherHost(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other host was called") }))
	defer other.Close()
	if _, err := r.platform.Download(r.ctx, bot.Attachment{Ref: other.URL}, 10); err == nil {
		t.Error("no error")
	}
}

func TestAnUploadLandsInItsThread(t *testing.T) {
	r := newRig(t, slacktest.Options{})
	thread, answer := r.question()
	r.check(r.platform.Upload(r.ctx, answer.Place, agent.File{Name: "report.csv", Data: []byte("a,b")}))
	if files := r.only(thread).Files; len(files) != 1 || files[0].Name != "report.csv" || string(files[0].Data) != "a,b" {
		t.Errorf("got %+v", files)
	}
	if err := r.platform.Upload(r.ctx, answer.Place, agent.File{}); refusal(err) == "" {
		t.Errorf("an empty file gave %v", err)
	}
}
