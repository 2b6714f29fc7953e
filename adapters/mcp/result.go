package mcp

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/agent"
)

// content is one part of a result, of any type. An embedded resource has the same shape.
type content struct {
	Type        string   `json:"type"`
	Text        string   `json:"text"`
	Data        string   `json:"data"`
	Blob        string   `json:"blob"`
	MediaType   string   `json:"mimeType"`
	URI         string   `json:"uri"`
	URITemplate string   `json:"uriTemplate"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Resource    *content `json:"resource"`
}

func parseResult(raw json.RawMessage, schema outputSchema) (agent.Result, error) {
	var answer *struct {
		ResultType string          `json:"resultType"`
		Content    []content       `json:"content"`
		Structured json.RawMessage `json:"structuredContent"`
		IsError    bool            `json:"isError"`
	}
	err := json.Unmarshal(raw, &answer)
	// A type of content that we do not know may use our field names in its own way.
	if odd, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && strings.HasPrefix(odd.Field, "content.") {
		err = nil
	}
	switch {
	case err != nil:
		return agent.Result{}, fmt.Errorf("its answer is malformed: %w", err)
	case answer == nil:
		return agent.Result{}, errors.New("its answer is empty")
	case answer.ResultType != "" && answer.ResultType != "complete":
		return agent.Result{}, fmt.Errorf("it answered with a result of the unsupported type %q", answer.ResultType)
	}

	result := agent.Result{IsError: answer.IsError}
	var parts []string
	hasText := false
	for _, part := range answer.Content {
		parts = append(parts, part.render(&result.Files))
		hasText = hasText || part.Text != ""
	}
	// Beside text or files the structured form repeats them, base64 and all.
	if !hasText && len(result.Files) == 0 && len(answer.Structured) > 0 && string(answer.Structured) != "null" {
		parts = append(parts, strings.ToValidUTF8(string(answer.Structured), "\uFFFD"))
	}
	if misfit := schema.misfit(answer.Structured); misfit != "" && !answer.IsError {
		parts = slices.Insert(parts, 0, "[The call ran, but take care: "+misfit+"]")
	}
	result.Text = strings.Join(parts, "\n")
	return result, nil
}

// render gives the words for the model, and adds binary data to files.
func (c content) render(files *[]agent.File) string {
	switch {
	case c.Type == "text":
		return c.Text
	case c.Type == "image" || c.Type == "audio":
		return attach(files, c.Type, c.MediaType, c.Data)
	case c.Type == "resource_link":
		return strings.TrimSpace(fmt.Sprintf("[link %q: %s] %s", c.Name, c.address(), c.Description))
	case c.Type == "resource" && c.Resource != nil && c.Resource.Blob != "":
		return attach(files, path.Base(c.Resource.address()), c.Resource.MediaType, c.Resource.Blob)
	case c.Type == "resource" && c.Resource != nil:
		return fmt.Sprintf("[resource %s]\n%s", c.Resource.address(), c.Resource.Text)
	}
	return fmt.Sprintf("[content of the unsupported type %q is left out]", c.Type)
}

// address is the URI, unless that is the data itself.
func (c content) address() string {
	if strings.HasPrefix(c.URI, "data:") {
		return "inline-data"
	}
	return cmp.Or(c.URI, "unnamed")
}

func attach(files *[]agent.File, name, mediaType, encoded string) string {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) == 0 {
		return fmt.Sprintf("[file %q is left out: its data is missing or not base64]", name)
	}
	if extensions, _ := mime.ExtensionsByType(mediaType); path.Ext(name) == "" && len(extensions) > 0 {
		_, subtype, _ := strings.Cut(mediaType, "/")
		// The list is alphabetical, so for JPEG it starts with a rarity.
		name += extensions[max(0, slices.Index(extensions, "."+subtype))]
	}
	file := agent.File{Name: name, MediaType: cmp.Or(mediaType, "application/octet-stream"), Data: data}
	*files = append(*files, file)
	return fmt.Sprintf("[file %q, %s, %d bytes]", file.Name, file.MediaType, len(data))
}
