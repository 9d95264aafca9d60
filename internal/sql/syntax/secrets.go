package syntax

import (
	"regexp"
	"slices"
	"strings"

	"tarn/internal/ground/redact"
)

// valueStarts are the characters of which one comes before any value in a statement.
const valueStarts = `('"=`

// Redact returns a script as it may be kept: of a statement that may hold a secret,
// even a mistyped one, only the first words are left, and nothing after it.
func Redact(script string) string {
	var kept []string
	for _, source := range Split(script) {
		if holdsSecret(source.Text) {
			end := strings.IndexAny(source.Text, valueStarts)
			return strings.Join(append(kept, strings.TrimSpace(source.Text[:end])+" ..."), "; ")
		}
		kept = append(kept, source.Text)
	}
	return script
}

// holdsSecret goes by tokens, as a statement that does not parse is kept too. It looks into
// blocks, and into the texts that EXECUTE IMMEDIATE may run.
func holdsSecret(statement string) bool {
	if !strings.ContainsAny(statement, valueStarts) {
		return false
	}
	// Scripts for Spark give it the keys to object stores with SET, and in options.
	secretSetting := regexp.MustCompile(`(?i)key|secret|token|password|credential`)
	secretOption := regexp.MustCompile(`(?i)secret|token|password|(access|account|private)[._]key`)
	var head []string
	var inOptions bool
	l := lexer{source: statement}
	for before, t := (token{}), l.next(); t.kind != endToken; before, t = t, l.next() {
		switch symbol := t.kind == symbolToken; {
		case t.kind == stringToken && len(head) > 0 && slices.Contains([]string{"EXECUTE", "DECLARE", "SET"}, head[0]) && holdsSecret(t.text):
			return true
		case symbol && t.text == ";", t.kind == wordToken && (t.text == "BEGIN" || t.text == "ATOMIC" || opensSteps(t.text)) && !slices.Contains(head, "SET"):
			head = nil
			continue
		case symbol && t.text == "(":
			inOptions = inOptions || slices.Contains([]string{"OPTIONS", "PROPERTIES", "DBPROPERTIES", "TBLPROPERTIES", "CREDENTIAL", "ENCRYPTION", "FORMAT_OPTIONS", "COPY_OPTIONS"}, before.text)
		case symbol && t.text == ")":
			inOptions = false
		}
		if len(head) < 5 {
			if head = append(head, t.text); definesCredential(head) {
				return true
			}
		}
		if inOptions && (secretOption.MatchString(t.text) || redact.IsSecret(t.text)) || head[0] == "SET" && secretSetting.MatchString(statement[t.start:t.end]) {
			return true
		}
	}
	return false
}

// definesCredential reports whether the last of a statement's first words makes it one on a
// credential or a connection. The verb may be mistyped.
func definesCredential(head []string) bool {
	if slices.Contains([]string{"SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE", "DROP", "DESCRIBE", "SHOW"}, head[0]) {
		return false
	}
	words := head[1:]
	if len(words) > 2 && words[0] == "OR" {
		words = words[2:]
	}
	switch len(words) {
	case 1:
		return words[0] == "CONNECTION" || words[0] == "STORAGE" || strings.HasPrefix(words[0], "CREDENTIAL")
	case 2:
		return words[1] == "CREDENTIAL"
	}
	return false
}

// CredentialObject is a storage credential.
const CredentialObject Object = "STORAGE CREDENTIAL"

// ShowCredentials is SHOW STORAGE CREDENTIALS.
const ShowCredentials Listing = "STORAGE CREDENTIALS"

type (
	// CreateCredential is CREATE STORAGE CREDENTIAL.
	CreateCredential struct {
		Pos
		Name        Name
		IfNotExists bool
		Options     []Property
		Comment     string
	}
	// SetOptions is SET OPTIONS of a storage credential, a connection or a foreign catalog.
	SetOptions struct {
		Pos
		Options []Property
	}
	// SetCredential is an external location's SET STORAGE CREDENTIAL.
	SetCredential struct {
		Pos
		Name string
	}
)

func (p *parser) createCredential(pos Pos) Statement {
	s := &CreateCredential{Pos: pos, IfNotExists: p.accept("IF NOT EXISTS"), Name: p.name()}
	p.expect("OPTIONS")
	s.Options = p.properties()
	if p.accept("COMMENT") {
		s.Comment = p.text()
	}
	return s
}
