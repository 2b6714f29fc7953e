package mcp

import (
	"reflect"
	"strings"
	"testing"

	"github.com/countersign/countersign/agent"
)

func TestEveryContentTypeBecomesTextOrAFile(t *testing.T) {
	file := func(name, mediaType string) []agent.File {
		return []agent.File{{Name: name, MediaType: mediaType, Data: []byte("data")}}
	}
	for raw, want := range map[string]agent.Result{
		`{}`: {},
		`{"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}],"isError":true}`: {Text: "a\nb", IsError: true},
		`{"content":[],"structuredContent":{"id":9007199254740993}}`:                         {Text: `{"id":9007199254740993}`},
		`{"content":[{"type":"text","text":"1"}],"structuredContent":{"n":1}}`:               {Text: "1"},
		`{"content":[{"type":"image","mimeType":"image/jpeg","data":"ZGF0YQ=="}],"structuredContent":{"data":"ZGF0YQ=="}}`: {
			Text: `[file "image.jpeg", image/jpeg, 4 bytes]`, Files: file("image.jpeg", "image/jpeg"),
		},
		`{"content":[{"type":"audio","data":"ZGF0YQ=="}]}`: {
			Text: `[file "audio", application/octet-stream, 4 bytes]`, Files: file("audio", "application/octet-stream"),
		},
		`{"content":[{"type":"resource","resource":{"uri":"file:///a/b.pdf","mimeType":"application/pdf","blob":"ZGF0YQ=="}}]}`: {
			Text: `[file "b.pdf", application/pdf, 4 bytes]`, Files: file("b.pdf", "application/pdf"),
		},
		`{"content":[{"type":"resource","resource":{"uri":"note://1","text":"hi"}}]}`:              {Text: "[resource note://1]\nhi"},
		`{"content":[{"type":"resource_link","uri":"note://1","name":"n","description":"d"}]}`:     {Text: `[link "n": note://1] d`},
		`{"content":[{"type":"resource_link","uri":"data:image/png;base64,ZGF0YQ==","name":"n"}]}`: {Text: `[link "n": inline-data]`},
		`{"content":[{"type":"image","data":"???"}]}`:                                              {Text: `[file "image" is left out: its data is missing or not base64]`},
		`{"content":[{"type":"chart","data":[1]},{"type":"text","text":"a"}]}`:                     {Text: "[content of the unsupported type \"chart\" is left out]\na"},
		"{\"content\":[{\"type\":\"text\",\"text\":\"a\xffb\"}]}":                                  {Text: "a\uFFFDb"},
		"{\"structuredContent\":\"a\xffb\"}":                                                       {Text: "\"a\uFFFDb\""},
	} {
		if got, err := parseResult([]byte(raw), nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", raw, got, err)
		}
	}
}

func TestAHugeResultArrivesWholeWithNoBase64AsText(t *testing.T) {
	text := strings.Repeat("x", 5<<20)
	r := connected(t, startScripted(t, scriptedTools, answerWith(
		`"result":{"content":[{"type":"text","text":"`+text+`"},{"type":"image","mimeType":"image/png","data":"`+strings.Repeat("AAAA", 1<<18)+`"}]}`)).config())
	if result := r.mustRun("read", ""); result.Text != text+"\n"+`[file "image.png", image/png, 786432 bytes]` || len(result.Files) != 1 {
		t.Errorf("got %d bytes of text and %d files", len(result.Text), len(result.Files))
	}
}
