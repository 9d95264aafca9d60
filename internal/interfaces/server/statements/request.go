package statements

import (
	"cmp"
	"time"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/syntax"
)

const (
	defaultWait = 10 * time.Second
	maxWait     = 50 * time.Second
)

// The forms of a result.
const (
	jsonArray   = "JSON_ARRAY"
	arrowStream = "ARROW_STREAM"
	inline      = "INLINE"
	links       = "EXTERNAL_LINKS"
	// inlineOrLinks attaches a result of one chunk to the reply.
	inlineOrLinks = "INLINE_OR_EXTERNAL_LINKS"
	lz4Frame      = "LZ4_FRAME"
	uncompressed  = "NONE"
)

type request struct {
	Statement     string      `json:"statement"`
	SessionID     string      `json:"session_id"`
	Catalog       string      `json:"catalog"`
	Schema        string      `json:"schema"`
	Parameters    []parameter `json:"parameters"`
	WaitTimeout   string      `json:"wait_timeout"`
	OnWaitTimeout string      `json:"on_wait_timeout"`
	Disposition   string      `json:"disposition"`
	Format        string      `json:"format"`
	Compression   string      `json:"result_compression"`
	RowLimit      *int64      `json:"row_limit"`
	ByteLimit     *int64      `json:"byte_limit"`

	wait time.Duration
}

// parameter has no name if it is for a ?.
type parameter struct {
	Name    string  `json:"name"`
	Ordinal int     `json:"ordinal"`
	Value   *string `json:"value"`
	Type    string  `json:"type"`
}

// check refuses what is wrong before anything runs, and fills in the defaults.
func (r *request) check() (err error) {
	r.wait = defaultWait
	if r.WaitTimeout != "" {
		r.wait, err = time.ParseDuration(r.WaitTimeout)
	}
	r.Format, r.Disposition, r.Compression = cmp.Or(r.Format, jsonArray), cmp.Or(r.Disposition, inline), cmp.Or(r.Compression, uncompressed)
	switch {
	case r.Statement == "":
		return fault.ErrInvalid.New("the request has no statement; give its SQL in the field statement")
	case err != nil || r.wait < 0 || r.wait > maxWait:
		return fault.ErrInvalid.New("wait_timeout cannot be %.40q; give 0s to %s", r.WaitTimeout, maxWait)
	case r.OnWaitTimeout != "" && r.OnWaitTimeout != "CONTINUE" && r.OnWaitTimeout != "CANCEL":
		return fault.ErrInvalid.New("on_wait_timeout cannot be %.40q; give CONTINUE or CANCEL", r.OnWaitTimeout)
	case r.Format != jsonArray && r.Format != arrowStream:
		return fault.ErrUnsupported.New("there is no format %.40q; give %s or %s", r.Format, jsonArray, arrowStream)
	case r.Disposition != links && r.Disposition != inlineOrLinks && (r.Disposition != inline || r.Format != jsonArray):
		return fault.ErrUnsupported.New("a result in %s cannot have the disposition %.40q; give %s", r.Format, r.Disposition, links)
	case r.Compression != uncompressed && r.Compression != lz4Frame:
		return fault.ErrUnsupported.New("there is no result_compression %.40q; give %s or %s", r.Compression, lz4Frame, uncompressed)
	case r.RowLimit != nil && *r.RowLimit < 0, r.ByteLimit != nil && *r.ByteLimit < 0:
		return fault.ErrInvalid.New("row_limit and byte_limit cannot be negative; leave them out for no limit")
	}
	if r.Disposition == inline {
		r.Compression = uncompressed
	}
	return nil
}

func (r *request) parameters() (map[string]syntax.Parameter, error) {
	return syntax.Parameters(slice.Map(r.Parameters, func(p parameter) syntax.Parameter {
		return syntax.Parameter{Name: p.Name, Ordinal: p.Ordinal, Value: p.Value, Type: p.Type}
	}))
}
