package explorer

import (
	"bytes"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/sql/syntax"
)

// replyTime is how long a browser has to take up a page.
const replyTime = 2 * time.Minute

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"bytes":   func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
		"comma":   humanize.Comma,
		"count":   count,
		"class":   func(err error) string { return fault.ClassOf(err).Name },
		"day":     func(at metastore.Millis) string { return at.Time().Format(time.DateOnly) },
		"time":    func(at metastore.Millis) string { return at.Time().Format("2006-01-02 15:04 UTC") },
		"span":    span,
		"lower":   func(text any) string { return strings.ToLower(fmt.Sprint(text)) },
		"words":   words,
		"link":    link,
		"segment": url.PathEscape,
		"type":    syntax.TypeSQL,
		"percent": percent,
	}).ParseFS(files, "templates/*.html"))
})

// link returns the address of a catalog, schema or table, given its full name.
func link(name any) string { return "/ui/explore/" + url.PathEscape(fmt.Sprint(name)) }

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// words turns a constant such as PATH_READERS into Path readers.
func words(constant any) string {
	text := strings.ReplaceAll(fmt.Sprint(constant), "_", " ")
	first := min(1, len(text))
	return strings.ToUpper(text[:first]) + strings.ToLower(text[first:])
}

func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func percent(part, whole int64) int64 {
	if whole == 0 {
		return 0
	}
	return int64(100*float64(part)/float64(whole) + 0.5)
}

// page is what every template is given.
type page struct {
	Title string
	// User is empty on the way in.
	User, Proof string
	// Path is that of the request, Query its search, and Done names what has just been done.
	Path, Query, Done string
	Data              any
	// Main is the page's own markup, for the layout.
	Main template.HTML
}

func (v *visit) show(name, title string, data any) (http.Handler, error) {
	return v.render(http.StatusOK, name, title, data)
}

func (v *visit) render(status int, name, title string, data any) (http.Handler, error) {
	p := page{Title: title, Path: v.URL.Path, Query: v.Form.Get("q"), Done: v.Form.Get("done"), Data: data}
	if v.caller != nil {
		p.User, p.Proof = v.caller.User(), v.proof()
	}
	var main strings.Builder
	if err := templates().ExecuteTemplate(&main, name, p); err != nil {
		return nil, err
	}
	p.Main = template.HTML(main.String())
	return markup(status, "layout", p)
}

func markup(status int, name string, data any) (http.Handler, error) {
	var text bytes.Buffer
	if err := templates().ExecuteTemplate(&text, name, data); err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		// Only a connection that has already failed takes no deadline, and it cannot be told.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(replyTime))
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		_, _ = text.WriteTo(w)
	}), nil
}

func download(name, mediaType string, content io.ReadSeeker) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Content-Disposition", "attachment; filename="+name)
		http.ServeContent(w, r, "", time.Time{}, content)
	})
}

func clip(text string, letters int) string {
	if clipped := fmt.Sprintf("%.*s", letters, text); clipped != text {
		return clipped + "…"
	}
	return text
}

// question is what a destructive action asks before it acts.
type question struct {
	Title, Verb string
	Says, Items []string
	// Option is the name of a checkbox to offer, and OptionSays its label.
	Option, OptionSays string
	// Back is where saying no leads.
	Back string
	// Harmless questions do not get a red button.
	Harmless bool

	Action string
	Fields url.Values
}

func (v *visit) confirmed() bool { return v.PostFormValue("confirmed") != "" }

// ask shows a question, whose answer posts the same form again as confirmed.
func (v *visit) ask(q question) (http.Handler, error) {
	q.Action, q.Fields = v.URL.Path, v.PostForm
	return v.show("question", q.Title, q)
}
