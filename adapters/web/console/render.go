package console

import (
	"bytes"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

// pages are the templates by file name. Each defines "main", and has layout.html and parts.html.
type pages map[string]*template.Template

func parsePages() pages {
	shared := template.Must(template.New("").Funcs(formats).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	names, _ := fs.Glob(files, "templates/*.page.html") // the pattern is valid
	all := pages{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".page.html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
}

type section struct{ Name, Path string }

var sections = []section{{"Approvals", "/"}, {"Threads", "/threads"}, {"Audit", "/audit"}, {"Usage", "/usage"}, {"Health", "/health"}, {"Chat", "/chat"}}

// frame is what the layout shows around a page.
type frame struct {
	Title, Section, Store string
	Sections              []section
	Page                  any
}

func (c *Console) page(w http.ResponseWriter, name, section string, data any) error {
	return c.render(w, http.StatusOK, name, "layout", frame{section, section, c.options.StoreName, sections, data})
}

// render writes nothing unless the whole template works.
func (c *Console) render(w http.ResponseWriter, status int, page, part string, data any) error {
	var out bytes.Buffer
	if err := c.pages[page].ExecuteTemplate(&out, part, data); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // the browser has left
	return nil
}

// refusal is an error that is the request's own fault.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

// fail answers a page with a page, and the chat page's script with a line of text.
func (c *Console) fail(w http.ResponseWriter, r *http.Request, err error) {
	var why refusal
	if !errors.As(err, &why) {
		why = refusal{http.StatusInternalServerError, c.options.Secrets.Scrub(err.Error())}
		if r.Context().Err() == nil {
			c.options.Log.Error("a console page failed", "route", r.Pattern, "error", err)
		}
	}
	around := frame{Title: http.StatusText(why.status), Sections: sections, Page: why.text}
	if strings.HasPrefix(r.URL.Path, "/chat/") || c.render(w, why.status, "problem", "layout", around) != nil {
		http.Error(w, why.text, why.status)
	}
}
