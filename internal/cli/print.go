package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/driftgate/driftgate/internal/explain"
)

// style is an ANSI code.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// span is text in one style. All printed text goes through style.of, which escapes control characters, so that no name
// from a producer can control the terminal.
type span struct {
	text  string
	style style
}

func (s style) of(format string, args ...any) span {
	return span{explain.Printable(fmt.Sprintf(format, args...)), s}
}

// printableJSON escapes the control characters that JSON allows unescaped. Each write must be whole lines of JSON.
type printableJSON struct{ io.Writer }

func (p printableJSON) Write(data []byte) (int, error) {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r > ' ' && explain.IsControl(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	_, err := p.Writer.Write(out)
	return len(data), err
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// printer writes a command's result, and remembers the first write error.
type printer struct {
	w      io.Writer
	colour bool
	err    error
	// namesPipelines says that a table's name may not be unique without its pipeline's. A reload sets it too.
	namesPipelines atomic.Bool
}

// nameOf returns how a table is named in a listing.
func (p *printer) nameOf(table, pipeline string) string {
	if p.namesPipelines.Load() && pipeline != "" {
		return table + " (pipeline " + pipeline + ")"
	}
	return table
}

func newPrinter(w io.Writer) *printer {
	return &printer{w: w, colour: isTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

func (p *printer) line(spans ...span) {
	var b strings.Builder
	for _, s := range spans {
		if p.colour && s.style != plain {
			s.text = "\x1b[" + string(s.style) + "m" + s.text + "\x1b[0m"
		}
		b.WriteString(s.text)
	}
	if p.err == nil {
		_, p.err = fmt.Fprintln(p.w, strings.TrimRight(b.String(), " "))
	}
}

// table prints rows with their columns aligned. It leaves out a column that is empty in every row.
func (p *printer) table(indent string, rows [][]span) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell.text))
		}
	}
	for _, row := range rows {
		spans := []span{{text: indent}}
		for i, cell := range row {
			if widths[i] > 0 {
				padding := strings.Repeat(" ", widths[i]-runewidth.StringWidth(cell.text)+2)
				spans = append(spans, cell, span{text: padding})
			}
		}
		p.line(spans...)
	}
}

func heading(titles ...string) (row []span) {
	for _, title := range titles {
		row = append(row, faint.of("%s", title))
	}
	return row
}

// json writes a value on one line if indent is empty.
func (p *printer) json(value any, indent string) {
	out := json.NewEncoder(printableJSON{p.w})
	out.SetEscapeHTML(false)
	out.SetIndent("", indent)
	if p.err == nil {
		p.err = out.Encode(value)
	}
}

// plural formats a count with its noun, such as "1 row" or "1,200 rows".
func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
