package lint

import (
	"bytes"
	"io"
	"regexp"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tarn/internal/ground/fault"
	"tarn/internal/interfaces/notebook"
)

type language string

const (
	python language = "python"
	scala  language = "scala"
	sql    language = "sql"
	// ipynb is a file whose cells each have a language.
	ipynb language = "ipynb"
)

var (
	magic     = pattern(`\A\s*%%?(python|pyspark|scala|sql|sparksql|md|sh|bash|r|html|fs)\b`)
	shellLine = pattern(`^\s*(![a-z]|%%?(pip|run|conda|time|timeit|load_ext|matplotlib|autoreload|env|config|capture)\b)`)
	// override is what may give any variable another value.
	override = pattern(`import\s*\*|%run\b`)
)

// pattern compiles on first use, so that other commands do not pay for it.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// programs holds a file's code by language. The cells of one language make one
// program, as they share their variables.
type programs map[language]*text

func (p programs) addCell(cell text, in language) {
	if match := magic().FindSubmatch(cell.bytes); match != nil {
		in, cell = language(notebook.LanguageNamed(string(match[1]))), cell.slice(len(match[0]), len(cell.bytes))
	}
	if p[in] == nil {
		p[in] = &text{}
	}
	for _, line := range lines(cell) {
		if in == python && bytes.HasPrefix(line.bytes, []byte("%sql ")) {
			p.addCell(line, sql)
			continue
		}
		if match := shellLine().FindSubmatch(line.bytes); match != nil && (in == python || match[1][0] != '!') {
			p[in].add(spelledAt(map[language]string{python: "#", scala: "//", sql: "--"}[in], span{}))
		}
		p[in].add(line)
	}
	end := "\n"
	if in == sql {
		end = "\n;\n"
	}
	p[in].add(spelledAt(end, span{}))
}

func lines(t text) (all []text) {
	start := 0
	for line := range bytes.Lines(t.bytes) {
		all, start = append(all, t.slice(start, start+len(line))), start+len(line)
	}
	return all
}

// sourceFile reads plain code, or a Databricks notebook, which keeps the cells of
// other languages in comments.
func sourceFile(content []byte, in language) programs {
	found, cell := programs{}, text{}
	for _, line := range lines(fileText(content, 0)) {
		switch marker, length := notebook.MarkerOf(string(line.bytes)); marker {
		case notebook.NoMarker:
			cell.add(line)
		case notebook.Magic:
			cell.add(line.slice(length, len(line.bytes)))
		default:
			found.addCell(cell, in)
			cell = text{}
		}
	}
	found.addCell(cell, in)
	return found
}

// jupyter reads an .ipynb file.
func jupyter(content []byte) (programs, error) {
	var file notebook.Jupyter
	if len(bytes.TrimSpace(content)) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(content, &file, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, err
	}
	sources, err := cellSources(content, len(file.Cells))
	found := programs{}
	for i, cell := range file.Cells {
		if cell.Type == "code" {
			found.addCell(sources[i], language(file.Language()))
		}
	}
	return found, err
}

// cellSources reads token by token, to learn where each string is.
func cellSources(content []byte, count int) ([]text, error) {
	sources := make([]text, count)
	decoder := jsontext.NewDecoder(bytes.NewReader(content), jsontext.AllowInvalidUTF8(true))
	isSource := regexp.MustCompile(`^/cells/\d+/source(/\d+)?$`)
	for {
		var err error
		// In an object, a value follows each odd number of tokens.
		if container, length := decoder.StackIndex(decoder.StackDepth()); decoder.PeekKind() != '"' || container == '{' && length%2 == 0 {
			_, err = decoder.ReadToken()
		} else if quoted, failure := decoder.ReadValue(); failure != nil {
			err = failure
		} else if _, cells := decoder.StackIndex(min(2, decoder.StackDepth())); isSource.MatchString(string(decoder.StackPointer())) {
			end := int(decoder.InputOffset()) - 1
			start := end - len(quoted) + 2
			sources[cells-1].add(fileText(content[start:end], start).unescaped())
		}
		if err != nil {
			return sources, fault.Ignore(err, io.EOF)
		}
	}
}
