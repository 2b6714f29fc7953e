// Package sendonce keeps net/http from sending a request a second time by itself.
package sendonce

import "net/http"

// Protocols is for any transport whose POSTs must not repeat. It leaves out HTTP/2, over which net/http
// posts again when the server resets the stream with PROTOCOL_ERROR, although it may have acted.
func Protocols() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	return protocols
}
