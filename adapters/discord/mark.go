package discord

import (
	"hash/crc32"
	"strings"
)

// Discord forgets a nonce within minutes and keeps no other data with a message. So each message ends
// in a mark: its Key's checksum, written in characters of no width.
const (
	markDigits = "\u200b\u200c\u200d\u2060"
	digitBytes = len("\u200b")
	markLength = 12
)

func markOf(key string) string {
	var mark strings.Builder
	mark.Grow(markLength * digitBytes)
	sum := crc32.ChecksumIEEE([]byte(key))
	for range markLength {
		mark.WriteString(markDigits[int(sum%4)*digitBytes:][:digitBytes])
		sum /= 4
	}
	return mark.String()
}

// withMark keeps the mark apart from a link or a fence at the end of the text. It adds markLength+1.
func withMark(text, mark string) string {
	switch {
	case text == "":
		return mark
	case strings.HasSuffix(text, "```"), strings.HasSuffix(text, "~~~"):
		return text + "\n" + mark
	}
	return text + " " + mark
}

func withoutMark(text string) string { return strings.TrimRight(text, markDigits+" \n") }

func hasMark(m *message, mark string) bool {
	if len(m.Embeds) > 0 && strings.HasSuffix(m.Embeds[len(m.Embeds)-1].Footer.Text, mark) {
		return true
	}
	return strings.HasSuffix(m.Content, mark)
}
