package openai

import (
	"strconv"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// forcesByName reports whether tool_choice names the tool. Otherwise it is the only one on offer.
func (x *exchange) forcesByName() bool {
	mayBeDropped := x.active.has(cappedTools) && len(x.request.Tools) > wire.MaxTools
	return !x.active.has(onlyForcedTool|withoutToolChoice) && !mayBeDropped
}

// shaped is the request and its tools, after the changes that both formats need.
func (x *exchange) shaped() (agent.Request, []*wire.Tool) {
	request := x.request
	if !x.forcesByName() {
		request = wire.AskForCall(request)
	}
	if x.active.has(withoutImages) {
		request.Messages = wire.WithoutImages(request.Messages)
	}
	return request, x.endpoint.Tools.Offer(request.Tools, x.active.has(cappedTools))
}

// openBody starts a body with the settings that both formats spell alike.
func (x *exchange) openBody(request agent.Request, tools []*wire.Tool) wire.JSON {
	body := wire.NewBody(request, tools).Raw(`{"model":`).Quoted(x.name).Raw(`,"stream":true`)
	if temperature := x.endpoint.Options.Temperature; temperature != nil && !x.active.has(withoutTemperature) {
		body = strconv.AppendFloat(body.Raw(`,"temperature":`), *temperature, 'f', -1, 64)
	}
	return body
}

// appendToolChoice takes the JSON that a format puts around the tool's name.
func (x *exchange) appendToolChoice(body wire.JSON, before, after string) wire.JSON {
	switch {
	case x.request.MustCall == "", x.active.has(withoutToolChoice):
		return body
	case x.forcesByName():
		return body.Raw(`,"tool_choice":`).Raw(before).Quoted(x.request.MustCall).Raw(after)
	}
	return body.Raw(`,"tool_choice":"required"`)
}

// userParts is the JSON that a format puts around the text and the images of a user message.
type userParts struct{ beforeText, beforeImage, afterImage string }

var (
	chatParts      = userParts{`{"type":"text","text":`, `{"type":"image_url","image_url":{"url":`, "}}"}
	responsesParts = userParts{`{"type":"input_text","text":`, `{"type":"input_image","detail":"auto","image_url":`, "}"}
)

func (p userParts) appendUser(body wire.JSON, message agent.Message) wire.JSON {
	body = body.Raw(`{"role":"user","content":`)
	if len(message.Images) == 0 {
		return body.Quoted(wire.OrPlaceholder(message.Text, wire.NoUserText)).Raw("}")
	}
	body = body.Raw("[")
	if !wire.IsBlank(message.Text) {
		body = body.Raw(p.beforeText).Quoted(message.Text).Raw("}")
	}
	for _, image := range message.Images {
		body = body.Comma().Raw(p.beforeImage).Base64("data:"+image.MediaType+";base64,", image.Data).Raw(p.afterImage)
	}
	return body.Raw("]}")
}
