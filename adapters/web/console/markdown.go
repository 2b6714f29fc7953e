package console

import (
	"html/template"
	"net/url"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"

	"github.com/countersign/countersign/bot"
)

// markdown has no parser for HTML, which therefore shows as the text it is.
var markdown = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)),
	goldmark.WithExtensions(extension.Strikethrough, extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
	goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(webLinks{}, 0))),
)

func without(parsers []util.PrioritizedValue, unwanted any) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return p.Value == unwanted })
}

func renderMarkdown(text string) template.HTML {
	var out strings.Builder
	_ = markdown.Convert([]byte(text), &out) // only the writer could fail
	// Visible comes last because an entity such as &#x202e; makes an invisible character too.
	return template.HTML(bot.Visible(out.String())) //nolint:gosec // see markdown and webLinks
}

// webLinks links only to http and https addresses, and shows an image as a link, so that nothing is fetched.
type webLinks struct{}

func (webLinks) RegisterFuncs(funcs renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindLink, ast.KindImage, ast.KindAutoLink} {
		funcs.Register(kind, renderLink)
	}
}

func renderLink(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	var address, label []byte
	switch node := node.(type) {
	case *ast.Link:
		address = node.Destination
	case *ast.Image:
		address = node.Destination
	case *ast.AutoLink:
		address, label = node.URL(source), node.Label(source)
	}
	address = util.URLEscape(address, true)
	var opening, closing string
	if parsed, err := url.Parse(string(address)); err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https") {
		opening, closing = `<a href="`+string(util.EscapeHTML(address))+`" target="_blank" rel="noopener noreferrer">`, "</a>"
	}
	written := closing
	if entering {
		written = opening + string(util.EscapeHTML(label))
	}
	_, err := w.WriteString(written)
	return ast.WalkContinue, err
}
