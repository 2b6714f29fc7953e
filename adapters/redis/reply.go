package redis

import (
	"strconv"

	"github.com/countersign/countersign/bot"
)

// reply is a value as go-redis reads it: a string, an integer, a list of these, or nil. Whatever is
// missing reads as zero, as it does in the scripts.
type reply struct{ value any }

func (r reply) list() []any {
	list, _ := r.value.([]any)
	return list
}

func (r reply) len() int { return len(r.list()) }

func (r reply) at(i int) reply {
	if i >= r.len() {
		return reply{}
	}
	return reply{r.list()[i]}
}

func (r reply) text() string {
	text, _ := r.value.(string)
	return text
}

func (r reply) bytes() []byte {
	if r.value == nil {
		return nil
	}
	return []byte(r.text())
}

// state reads a thread's state, where empty is the same as none.
func (r reply) state() []byte {
	if r.text() == "" {
		return nil
	}
	return r.bytes()
}

// number reads an integer, or a field or score that holds one.
func (r reply) number() int64 {
	if number, ok := r.value.(int64); ok {
		return number
	}
	number, _ := strconv.ParseFloat(r.text(), 64)
	return int64(number)
}

// inbox reads what read_inbox in common.lua returns.
func (r reply) inbox() (inputs []bot.Input) {
	after := r.at(0).number()
	for i := 1; i < r.len(); i++ {
		inputs = append(inputs, bot.Input{Seq: after + int64(i), Data: r.at(i).bytes()})
	}
	return inputs
}

// thread reads what read_thread in common.lua returns.
func (r reply) thread(fence int64) bot.Thread {
	thread := bot.Thread{
		Lease:      bot.Lease{Thread: bot.ThreadID(r.at(0).text()), Fence: fence},
		Failures:   int(r.at(1).number()),
		Version:    r.at(2).number(),
		State:      r.at(3).state(),
		Transcript: r.at(4).entries(),
		Inbox:      r.at(5).inbox(),
	}
	return thread
}

func (r reply) entries() (entries [][]byte) {
	for i := range r.len() {
		entries = append(entries, r.at(i).bytes())
	}
	return entries
}
