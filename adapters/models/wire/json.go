package wire

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/agent"
)

// JSON is a document under construction. Appending lets encoded tools and provider fields go in as
// they are, where encoding/json would scan all of them again for each request.
type JSON []byte

// NewBody has room for about the whole request.
func NewBody(request agent.Request, tools []*Tool) JSON {
	const framing = 64
	size := 4*framing + len(request.Instructions)
	for _, tool := range tools {
		size += framing + len(tool.label) + len(tool.schema)
	}
	for _, message := range request.Messages {
		size += framing + len(message.Text)
		for _, call := range message.Calls {
			size += 2*framing + len(call.Arguments)
		}
		for _, image := range message.Images {
			size += framing + base64.StdEncoding.EncodedLen(len(image.Data))
		}
		if message.Provider != nil {
			size += len(message.Provider.Fields)
		}
	}
	return make(JSON, 0, size+size/8) // for escapes
}

// Raw adds text that is JSON already.
func (j JSON) Raw(text string) JSON { return append(j, text...) }

// Quoted adds a string.
func (j JSON) Quoted(text string) JSON { return gjson.AppendJSONString(j, text) }

// Int adds a number.
func (j JSON) Int(n int) JSON { return strconv.AppendInt(j, int64(n), 10) }

// Base64 adds a string of the prefix and the encoded data.
func (j JSON) Base64(prefix string, data []byte) JSON {
	j = j.Quoted(prefix)
	return append(base64.StdEncoding.AppendEncode(j[:len(j)-1], data), '"')
}

// Members adds those of an object to the open object.
func (j JSON) Members(object string) JSON {
	gjson.Parse(object).ForEach(func(key, value gjson.Result) bool {
		j = j.Comma().Quoted(key.Str).Raw(":").Raw(value.Raw)
		return true
	})
	return j
}

// Comma separates the items of an array or object, so it adds nothing before the first.
func (j JSON) Comma() JSON {
	if last := j[len(j)-1]; last == '[' || last == '{' {
		return j
	}
	return append(j, ',')
}

// IsObject reports whether text is one valid JSON object.
func IsObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && gjson.Valid(text)
}
