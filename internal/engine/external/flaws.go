package external

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// mode says what becomes of a record that does not fit the table.
type mode string

const (
	failFast      mode = "FAILFAST"
	permissive    mode = "PERMISSIVE"
	dropMalformed mode = "DROPMALFORMED"
)

// corruptRecord is the name under which a record that cannot be parsed is rescued.
const corruptRecord = "_corrupt_record"

// flaws are what one record holds that its row does not.
type flaws struct {
	// tolerated is false if a malformed record is an error, and kept is true if there is a column to rescue them in.
	tolerated, kept bool
	isMalformed     bool
	// members are those of a JSON object, each with a comma after it.
	members []byte
}

// spoil notes a text that could not be read, and returns why unless that is tolerated.
func (f *flaws) spoil(name, text string, why error) error {
	if !f.tolerated {
		return why
	}
	f.isMalformed = true
	f.rescueText(name, text)
	return nil
}

func (f *flaws) rescueText(name, text string) {
	if f.kept {
		f.rescue(name, quoted(text))
	}
}

func (f *flaws) rescue(name string, value jsontext.Value) {
	if f.kept {
		f.members = fmt.Appendf(f.members, "%s:%s,", quoted(name), value)
	}
}

// document returns the value of the rescue column.
func (f *flaws) document(path string) any {
	if len(f.members) == 0 {
		return nil
	}
	return fmt.Sprintf(`{%s"_file_path":%s}`, f.members, quoted(path))
}

func (f *flaws) clear() { f.isMalformed, f.members = false, f.members[:0] }

func quoted(text string) jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, text) // The error only says that bytes which are not UTF-8 were replaced.
	return value
}
