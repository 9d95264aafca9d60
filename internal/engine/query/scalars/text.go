package scalars

import (
	"encoding/csv"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"

	"tarn/internal/ground/fault"
)

// soundex leaves a text as it is unless it starts with a letter from A to Z.
func soundex(args []string) (*string, error) {
	// These are the sounds of A to Z. A vowel, 0, parts two equal sounds, and H and W do not.
	const sounds, vowel, silent = "0123012-02245501262301-202", '0', '-'
	soundOf := func(b byte) (sound byte, isLetter bool) {
		if i := b&^0x20 - 'A'; int(i) < len(sounds) {
			return sounds[i], true
		}
		return vowel, false
	}
	text := args[0]
	if text == "" {
		return &text, nil
	}
	last, isLetter := soundOf(text[0])
	if !isLetter {
		return &text, nil
	}
	code := strings.ToUpper(text[:1])
	for _, b := range []byte(text[1:]) {
		sound, _ := soundOf(b)
		if sound == silent {
			continue
		}
		if sound != vowel && sound != last && len(code) < 4 {
			code += string(sound)
		}
		last = sound
	}
	return new((code + "000")[:4]), nil
}

func luhn(args []string) (*string, error) {
	digits, sum := args[0], 0
	for i := range len(digits) {
		value := int(digits[len(digits)-1-i]-'0') << (i % 2)
		sum += value/10 + value%10
	}
	return new(strconv.FormatBool(isDigits(digits) && sum%10 == 0)), nil
}

// mask takes a text, and what stands for its capitals, small letters, digits and other characters. An empty one keeps them.
func mask(args []string) (*string, error) {
	return new(strings.Map(func(r rune) rune {
		replacement := args[4]
		switch {
		case unicode.IsUpper(r):
			replacement = args[1]
		case unicode.IsLower(r):
			replacement = args[2]
		case unicode.IsDigit(r):
			replacement = args[3]
		}
		if replacement != "" {
			r, _ = utf8.DecodeRuneInString(replacement)
		}
		return r
	}, args[0])), nil
}

func repairUTF8(args []string) (*string, error) {
	text, err := textunicode.UTF8.NewDecoder().String(args[0])
	return &text, err
}

// csvFields takes a line and its separator. It gives a JSON array of the fields.
func csvFields(args []string) (*string, error) {
	r := csv.NewReader(strings.NewReader(args[0]))
	r.Comma, _ = utf8.DecodeRuneInString(args[1])
	r.LazyQuotes = true
	fields, _ := r.Read() // A malformed line has NULL in the fields that it lacks.
	text, err := json.Marshal(append([]string{}, fields...))
	return new(string(text)), err
}

// net/url would not do: it decodes the parts, and takes what Java refuses.
var urlParts = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?<PROTOCOL>[a-zA-Z][a-zA-Z0-9+.-]*):)?` +
		`(?://(?<AUTHORITY>(?:(?<USERINFO>[^/?#@]*)@)?(?<HOST>[a-zA-Z0-9.-]+|\[[0-9a-fA-F:.]+\])(?::\d*)?|[^/?#]+)?)?` +
		`(?<FILE>(?<PATH>/[^?#]*|)(?:\?(?<QUERY>[^#]*))?)(?:#(?<REF>[^#]*))?$|` +
		`^(?<FILE>(?<PATH>[^:?#]*)(?:\?(?<QUERY>[^#]*))?)(?:#(?<REF>[^#]*))?$|` + // a relative one
		`^(?<PROTOCOL>[a-zA-Z][a-zA-Z0-9+.-]*):[^#]+(?:#(?<REF>[^#]*))?$`) // such as mailto:
})

var notInURLs = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("[\\pZ\\p{Cc}\"<>\\\\^`{|}]|%(?:[^[:xdigit:]]|.[^[:xdigit:]]|.?$)")
})

// urlPart takes a URL, the name of a part, and perhaps a key of its query.
func urlPart(args []string) (*string, error) {
	address, name := args[0], args[1]
	spans := urlParts().FindStringSubmatchIndex(address)
	if spans == nil || notInURLs().MatchString(address) {
		return nil, fault.Class{Name: "INVALID_URL", State: "22P02"}.New("the text is not a URL; use try_parse_url to get NULL instead")
	}
	for group, groupName := range urlParts().SubexpNames() {
		if name == "" || groupName != name || spans[2*group] < 0 {
			continue
		}
		part := address[spans[2*group]:spans[2*group+1]]
		if len(args) == 2 {
			return &part, nil
		}
		if name == "QUERY" {
			return queryValue(part, args[2]), nil
		}
	}
	return nil, nil
}

func queryValue(query, key string) *string {
	for pair := range strings.SplitSeq(query, "&") {
		if value, ok := strings.CutPrefix(pair, key+"="); ok {
			return &value
		}
	}
	return nil
}
