// Package rest is what the server's JSON APIs share: routes, bodies and errors.
package rest

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/lake"
)

// Limits on a request's body, in bytes.
const (
	MaxBody = 4 << 20
	// MaxStatementBody leaves room for the longest statement, once encoded.
	MaxStatementBody = 32 << 20
)

// Route is one method on one path.
type Route struct {
	// Pattern is in the form of http.ServeMux.
	Pattern string
	Handle  Handler
	// Public routes take no token, and their calls have no Caller.
	Public bool
	// ForOutsiders routes check a credential of their own, and their calls have no Caller.
	ForOutsiders bool
	// WriteError, if set, sends errors in the shape of the route's own protocol.
	WriteError func(http.ResponseWriter, error) (status int)
}

// Handler answers a call with a value to send as JSON, nil for an empty object, Bytes,
// or an http.Handler that writes the reply.
type Handler func(Call) (any, error)

// Call is a request, and who makes it.
type Call struct {
	*http.Request
	Caller *lake.Caller
	// Connection controls the one that the request came on.
	Connection *http.ResponseController
}

// AllowTime gives a large body or reply longer than the server's usual limits.
func (c Call) AllowTime(d time.Duration) {
	// Only a connection that has already failed takes no deadline.
	_ = c.Connection.SetReadDeadline(time.Now().Add(d))
	_ = c.Connection.SetWriteDeadline(time.Now().Add(d))
}

// ReadBody returns the body, of at most limit bytes.
func (c Call) ReadBody(limit int64) (body []byte, err error) {
	err = &http.MaxBytesError{}
	if c.ContentLength <= limit {
		body, err = io.ReadAll(http.MaxBytesReader(nil, c.Body, limit))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, ErrTooLarge.New("the request is over the limit of %d bytes; send less at a time", limit)
	}
	if err != nil {
		return nil, fault.ErrInvalid.New("the request broke off (%v); send it again", err)
	}
	return body, nil
}

// Decode reads a body of JSON, of at most limit bytes. A null is the same as a field left out.
func (c Call) Decode(into any, limit int64) error {
	body, err := c.ReadBody(limit)
	if err != nil {
		return err
	}
	err = json.Unmarshal(body, into)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return fault.ErrInvalid.New("the request has the wrong kind of value at %q; check it against the API's reference", wrong.JSONPointer)
	}
	if err != nil {
		return fault.ErrInvalid.New("the request is not valid JSON (%v); send one JSON object in UTF-8", err)
	}
	return nil
}

// WithBody returns a handler that decodes the body first.
func WithBody[Body any](handle func(Call, Body) (any, error)) Handler {
	return func(c Call) (any, error) {
		var body Body
		if err := c.Decode(&body, MaxBody); err != nil {
			return nil, err
		}
		return handle(c, body)
	}
}

// Encode returns a value as JSON. Text that is not UTF-8 is mended, as it may come from a log.
func Encode(value any) ([]byte, error) {
	if value == nil {
		value = struct{}{}
	}
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true))
}

// Write sends Bytes as they are, and any other value as JSON.
func Write(w http.ResponseWriter, status int, value any) error {
	if reply, ok := value.(Bytes); ok {
		write(w, status, reply)
		return nil
	}
	content, err := Encode(value)
	if err != nil {
		return err
	}
	write(w, status, Bytes{"application/json", content})
	return nil
}

// Bytes is a reply that is not JSON.
type Bytes struct {
	Type    string
	Content []byte
}

func write(w http.ResponseWriter, status int, reply Bytes) {
	SetHeaders(w, reply.Type, int64(len(reply.Content)))
	w.WriteHeader(status)
	_, _ = w.Write(reply.Content) // A client that has gone cannot be told.
}

// SetHeaders describes a reply, which no browser is to keep or to take for another type.
func SetHeaders(w http.ResponseWriter, contentType string, length int64) {
	header := w.Header()
	header["Content-Type"] = []string{contentType}
	header["Content-Length"] = []string{strconv.FormatInt(length, 10)}
	header["Cache-Control"] = []string{"no-store"}
	header["X-Content-Type-Options"] = []string{"nosniff"}
}

// Bearer returns a request's token, or "".
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// ClientOf says where a request came from.
func ClientOf(r *http.Request) access.Client {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	return access.Client{Address: address, UserAgent: r.UserAgent()}
}

// Properties by which Delta and a catalog tell each other which version of a log they
// describe. They are never in the log itself.
const (
	LastUpdateProperty = "delta.lastUpdateVersion"
	LastTimeProperty   = "delta.lastCommitTimestamp"
)
