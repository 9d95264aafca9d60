package external

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"tarn/internal/ground/metastore"
)

const enforceSchemaOption = "enforceSchema"

// options are Spark's, with its defaults.
type options struct {
	glob      string
	recursive bool

	// CSV and JSON
	spelling
	encoding  encoding.Encoding // nil for UTF-8, which needs no decoding
	multiLine bool
	mode      mode
	// rescue names the column for what does not fit the others, if there is one.
	rescue string

	// CSV
	separator                 string // empty if not given
	quote, escape, comment    string
	null                      string
	header, inferTypes        bool
	ignoreHeader, keepEmpty   bool
	trimLeading, trimTrailing bool
	// oneColumn is no option, and is set when the columns are known.
	keepBlank, oneColumn bool

	// JSON
	allStrings bool
	// Text
	wholeText bool
}

type setter func(value string) error

func parseOptions(format metastore.Format, given map[string]string) (options, error) {
	o := options{glob: "*", quote: `"`, escape: `\`, ignoreHeader: true}
	setters := o.setters(format)
	known := slices.Sorted(maps.Keys(setters))
	for _, key := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, key) })
		if i < 0 {
			return o, ErrOption.New("a %s table has no option %s; use one of %s", format, key, strings.Join(known, ", "))
		}
		if err := setters[known[i]](given[key]); err != nil {
			return o, ErrOption.New("the option %s cannot be %.100q; %w", key, given[key], err)
		}
	}
	if o.rescue != "" && o.mode != "" && o.mode != permissive {
		return o, ErrOption.New("with rescuedDataColumn no row fails or is dropped; leave out the option mode")
	}
	if o.rescue != "" {
		o.mode = permissive
	}
	o.mode = cmp.Or(o.mode, failFast)
	return o, nil
}

func (o *options) setters(format metastore.Format) map[string]setter {
	// These say how files are written, or ask for what Tarn does anyway.
	ignored := func(string) error { return nil }
	setters := map[string]setter{"pathGlobFilter": o.setGlob, "recursiveFileLookup": flag(&o.recursive), "compression": ignored, "mergeSchema": flag(new(bool))}
	if format == CSV || format == JSON {
		maps.Copy(setters, map[string]setter{
			"encoding": o.setEncoding, "charset": o.setEncoding, "multiLine": flag(&o.multiLine), "mode": o.setMode, "rescuedDataColumn": text(&o.rescue),
			"dateFormat": layout(&o.date), "timestampFormat": layout(&o.timestamp), "timestampNTZFormat": layout(&o.localTimestamp),
		})
	}
	switch format {
	case CSV:
		maps.Copy(setters, map[string]setter{
			"sep": o.setSeparator, "delimiter": o.setSeparator, "quote": character(&o.quote), "escape": character(&o.escape), "comment": character(&o.comment),
			"header": flag(&o.header), "inferSchema": flag(&o.inferTypes), enforceSchemaOption: flag(&o.ignoreHeader),
			"ignoreLeadingWhiteSpace": flag(&o.trimLeading), "ignoreTrailingWhiteSpace": flag(&o.trimTrailing),
			"nullValue": text(&o.null),
		})
		setters[KeepEmptyOption], setters[KeepBlankOption] = flag(&o.keepEmpty), flag(&o.keepBlank)
	case Text:
		maps.Copy(setters, map[string]setter{"encoding": o.setEncoding, "charset": o.setEncoding, "wholeText": flag(&o.wholeText)})
	case JSON:
		setters["primitivesAsString"] = flag(&o.allStrings)
	}
	return setters
}

func flag(to *bool) setter {
	return func(text string) (err error) {
		if *to, err = strconv.ParseBool(strings.ToLower(text)); err != nil {
			return errors.New("give true or false")
		}
		return nil
	}
}

func character(to *string) setter {
	return func(text string) error {
		if *to = strings.TrimSuffix(text, "\x00"); len(*to) > 1 {
			return errors.New("give one ASCII character, or an empty string for none")
		}
		return nil
	}
}

func layout(to *string) setter {
	return func(pattern string) (err error) {
		*to, err = timeLayout(pattern)
		return err
	}
}

func text(to *string) setter {
	return func(value string) error {
		*to = value
		return nil
	}
}

func (o *options) setMode(name string) error {
	o.mode = mode(strings.ToUpper(name))
	if o.mode != failFast && o.mode != permissive && o.mode != dropMalformed {
		return errors.New("give FAILFAST, PERMISSIVE or DROPMALFORMED")
	}
	return nil
}

func (o *options) setGlob(pattern string) error {
	o.glob = pattern
	if _, err := path.Match(pattern, ""); err != nil || strings.ContainsAny(pattern, "{!/") {
		return errors.New("give a pattern for a file's name, with *, ? and [a-z]")
	}
	return nil
}

func (o *options) setSeparator(text string) error {
	o.separator = strings.ReplaceAll(text, `\t`, "\t")
	if text == "" || strings.ContainsAny(text, "\r\n") {
		return errors.New("give the text that stands between fields")
	}
	return nil
}

func (o *options) setEncoding(name string) (err error) {
	if o.encoding, err = htmlindex.Get(name); err != nil {
		return errors.New("give an encoding such as UTF-8, UTF-16LE or windows-1252")
	}
	if o.encoding == unicode.UTF8 {
		o.encoding = nil
	}
	return nil
}
