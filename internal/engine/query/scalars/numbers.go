package scalars

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tarn/internal/ground/fault"
)

var errNumberFormat = fault.Class{Name: "INVALID_FORMAT", State: "42601"}

// NumberFormat is a format of to_number and to_char, such as S$9,999.99.
type NumberFormat struct {
	// before and after are the signs and dollars around the digits: S, MI, PR and $.
	before, after   string
	whole, fraction string
	hasPoint        bool
}

var numberFormatParts = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((?:MI|S)?\$?)([09]+(?:,[09]+)*)?(?:(\.)([09]*))?((?:MI|S|PR)?)$`)
})

// ParseNumberFormat reads a format.
func ParseNumberFormat(text string) (NumberFormat, error) {
	parts := numberFormatParts().FindStringSubmatch(strings.NewReplacer("G", ",", "D", ".").Replace(strings.ToUpper(text)))
	if parts == nil || parts[2]+parts[4] == "" || parts[5] != "" && strings.HasPrefix(parts[1], parts[5]) {
		return NumberFormat{}, errNumberFormat.New("%.80q is not a number format; write one such as S$9,999.99", text)
	}
	return NumberFormat{before: parts[1], whole: parts[2], hasPoint: parts[3] != "", fraction: parts[4], after: parts[5]}, nil
}

// Digits returns how many the format has in all, and how many follow its point.
func (f NumberFormat) Digits() (precision, scale int) {
	return len(f.whole) - strings.Count(f.whole, ",") + len(f.fraction), len(f.fraction)
}

// parseNumber takes a text and a format. It gives NULL if they do not match.
func parseNumber(args []string) (*string, error) {
	f, err := ParseNumberFormat(args[1])
	if err != nil {
		return nil, err
	}
	text, sign := args[0], ""
	cutSign := func(symbol string, cut func(s, affix string) (string, bool)) {
		if rest, found := cut(text, "-"); found && (symbol == "S" || symbol == "MI") {
			text, sign = rest, "-"
		} else if symbol == "S" {
			text, _ = cut(text, "+")
		}
	}
	if f.after == "PR" && strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">") {
		text, sign = text[1:len(text)-1], "-"
	}
	leading, wantsDollar := strings.CutSuffix(f.before, "$")
	cutSign(leading, strings.CutPrefix)
	cutSign(f.after, strings.CutSuffix)
	text, hasDollar := strings.CutPrefix(text, "$")
	whole, fraction, hasPoint := strings.Cut(strings.Join(strings.Fields(text), ""), ".")
	digits := strings.ReplaceAll(whole, ",", "")
	if hasDollar != wantsDollar || hasPoint && !f.hasPoint || !f.fitsWhole(whole) || len(fraction) > len(f.fraction) || !isDigits(digits+fraction) {
		return nil, nil
	}
	return new(sign + "0" + digits + "." + fraction + "0"), nil
}

// fitsWhole compares the groups of digits from the right. One that starts with 0 must be full.
func (f NumberFormat) fitsWhole(whole string) bool {
	given, wanted := strings.Split(whole, ","), strings.Split(f.whole, ",")
	if len(given) > len(wanted) {
		return false
	}
	given = append(make([]string, len(wanted)-len(given)), given...)
	return slices.EqualFunc(given, wanted, func(digits, places string) bool {
		return len(digits) == len(places) || len(digits) < len(places) && places[0] == '9'
	})
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// formatNumber takes a decimal and a format.
func formatNumber(args []string) (*string, error) {
	f, err := ParseNumberFormat(args[1])
	if err != nil {
		return nil, err
	}
	magnitude, isNegative := strings.CutPrefix(args[0], "-")
	signs := map[string]string{"S": "+", "MI": " ", "PR": "  "}
	if isNegative {
		signs = map[string]string{"S": "-", "MI": "-", "PR": ">", "<": "<"}
	}
	leading, hasDollar := strings.CutSuffix(f.before, "$")
	text, prefix := f.digits(magnitude), signs[leading]
	if f.after == "PR" {
		prefix = signs["<"] + prefix
	}
	// A sign keeps to the digits, unless a dollar stands between them.
	if hasDollar {
		text = prefix + "$" + text
	} else {
		digits := strings.TrimLeft(text, " ")
		text = text[:len(text)-len(digits)] + prefix + digits
	}
	if f.hasPoint {
		if start, ok := strings.CutSuffix(text, " ."+text[len(text)-len(f.fraction):]); ok {
			text = start + "0." + text[len(text)-len(f.fraction):]
		}
		if f.fraction == "" {
			text = strings.TrimSuffix(text, ".") + " "
		}
	}
	if suffix := signs[f.after]; strings.TrimSpace(suffix) == "" {
		text += suffix
	} else {
		digits := strings.TrimRight(text, " ")
		text = digits + suffix + text[len(digits):]
	}
	return &text, nil
}

// digits fills the format's places, or marks them all with # if the number needs more.
func (f NumberFormat) digits(magnitude string) string {
	precision, scale := f.Digits()
	whole, fraction, _ := strings.Cut(magnitude, ".")
	whole, fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	if len(whole) > precision-scale || len(fraction) > scale {
		whole, fraction = strings.Repeat("#", precision-scale), strings.Repeat("#", scale)
	}
	whole = strings.Repeat(" ", precision-scale-len(whole)) + whole
	var text string
	for i, places := range strings.Split(f.whole, ",") {
		if i > 0 && isDigits(text[len(text)-1:]) {
			text += ","
		} else if i > 0 {
			text += " "
		}
		group := whole[:len(places)]
		if strings.HasPrefix(places, "0") {
			group = strings.ReplaceAll(group, " ", "0")
		}
		text, whole = text+group, whole[len(places):]
	}
	if f.hasPoint {
		text += "." + fraction + strings.Repeat("0", scale-len(fraction))
	}
	return text
}

// convertBase takes a number and two bases. The result is unsigned unless the second is negative.
func convertBase(args []string) (*string, error) {
	from, _ := strconv.Atoi(args[1])
	to, _ := strconv.Atoi(args[2])
	text := strings.Trim(args[0], " ")
	if text == "" || min(from, max(to, -to)) < 2 || max(from, to, -to) > 36 {
		return nil, nil
	}
	text, isNegative := strings.CutPrefix(text, "-")
	// The number ends at the first character that is no digit of its base.
	rest := strings.TrimLeftFunc(text, func(r rune) bool {
		_, err := strconv.ParseUint(string(r), from, 8)
		return err == nil
	})
	n, err := strconv.ParseUint(cmp.Or(text[:len(text)-len(rest)], "0"), from, 64)
	if errors.Is(err, strconv.ErrRange) {
		return nil, fault.Class{Name: "ARITHMETIC_OVERFLOW", State: "22003"}.New("conv takes numbers of at most 64 bits")
	}
	var sign string
	switch isHigh := int64(n) < 0; {
	case to > 0 && isNegative && isHigh:
		n = ^uint64(0)
	case to > 0 && isNegative:
		n = -n
	case to < 0 && isHigh:
		sign, n = "-", -n
	case to < 0 && isNegative:
		sign = "-"
	}
	return new(sign + strings.ToUpper(strconv.FormatUint(n, max(to, -to)))), nil
}
