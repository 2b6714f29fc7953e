package models

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// The tokens of the blank model: three special ones, every byte, and the start of a call.
const (
	endToken       = 2
	firstByteToken = 3
	callToken      = firstByteToken + 256
)

const chatTemplate = `{% for tool in tools or [] %}<|tool|>{{ tool | tojson }}<|end|>{% endfor %}` +
	`{% for message in messages %}<|{{ message.role }}|>{{ message.content or '' }}{% for call in message.tool_calls or [] %}` +
	`<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</tool_call>` +
	`{% endfor %}<|end|>{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}`

// GGUF's codes for the types of values.
const (
	ggufUint32  = 4
	ggufInt32   = 5
	ggufFloat32 = 6
	ggufBool    = 7
	ggufString  = 8
	ggufArray   = 9
)

type gguf []byte

func (g gguf) u32(n int) gguf     { return binary.LittleEndian.AppendUint32(g, uint32(n)) }
func (g gguf) u64(n int) gguf     { return binary.LittleEndian.AppendUint64(g, uint64(n)) }
func (g gguf) text(s string) gguf { return append(g.u64(len(s)), s...) }

// blankModel is a one-layer Llama whose weights are all zero. It finds every token equally likely,
// so the server's grammar and a logit bias decide what it says.
func blankModel() []byte {
	const width, vocabulary = 64, callToken + 1
	const unknown, control, userDefined, oneByte = 2, 3, 4, 6
	key := func(name string, kind int) gguf { return gguf{}.text(name).u32(kind) }
	perToken := func(name string, kind int) gguf { return key(name, ggufArray).u32(kind).u64(vocabulary) }

	tokens := perToken("tokenizer.ggml.tokens", ggufString).text("<unk>").text("<s>").text("</s>")
	kinds := perToken("tokenizer.ggml.token_type", ggufInt32).u32(unknown).u32(control).u32(control)
	for b := range 256 {
		tokens, kinds = tokens.text(fmt.Sprintf("<0x%02X>", b)), kinds.u32(oneByte)
	}
	epsilon, _ := binary.Append(key("llama.attention.layer_norm_rms_epsilon", ggufFloat32), binary.LittleEndian, float32(1e-5))
	metadata := []gguf{
		key("general.architecture", ggufString).text("llama"),
		key("llama.context_length", ggufUint32).u32(4096),
		key("llama.embedding_length", ggufUint32).u32(width),
		key("llama.feed_forward_length", ggufUint32).u32(width),
		key("llama.block_count", ggufUint32).u32(1),
		key("llama.attention.head_count", ggufUint32).u32(1),
		epsilon,
		key("tokenizer.ggml.model", ggufString).text("llama"),
		key("tokenizer.chat_template", ggufString).text(chatTemplate),
		append(key("tokenizer.ggml.add_space_prefix", ggufBool), 0),
		append(perToken("tokenizer.ggml.scores", ggufFloat32), make([]byte, 4*vocabulary)...),
		tokens.text(callOpen),
		kinds.u32(userDefined),
	}

	var tensors []gguf
	dataBytes := 0
	add := func(rows int, names ...string) {
		const float32Tensor = 0
		for _, name := range names {
			tensors = append(tensors, gguf{}.text(name+".weight").u32(2).u64(width).u64(rows).u32(float32Tensor).u64(dataBytes))
			dataBytes += 4 * width * rows
		}
	}
	add(vocabulary, "token_embd", "output")
	add(1, "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")
	add(width, "blk.0.attn_q", "blk.0.attn_k", "blk.0.attn_v", "blk.0.attn_output", "blk.0.ffn_gate", "blk.0.ffn_up", "blk.0.ffn_down")

	const version, alignment = 3, 32
	file := slices.Concat(gguf("GGUF").u32(version).u64(len(tensors)).u64(len(metadata)), slices.Concat(metadata...), slices.Concat(tensors...))
	return append(file, make([]byte, -len(file)&(alignment-1)+dataBytes)...)
}
