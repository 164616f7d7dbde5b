package page

import (
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/driftgate/driftgate/internal/explain"
)

// words are the templates' functions. Whatever a producer or a server chose goes through text or lines.
var words = template.FuncMap{
	"text":   func(value any) string { return explain.Printable(fmt.Sprint(value)) },
	"lines":  lines,
	"exact":  exact,
	"script": func(statements []string) string { return strings.Join(statements, ";\n") + ";" },
	"change": explain.Change,
	"spaced": spaced,
	"number": number[int],
	"comma":  number[int64],
	"age":    func(t time.Time) string { return span(time.Since(t)) },
	"utc":    func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
}

// lines is text that keeps its line breaks.
func lines(text string) string {
	all := strings.Split(text, "\n")
	for i, line := range all {
		all[i] = explain.Printable(line)
	}
	return strings.Join(all, "\n")
}

// exact is text as JSON, for the clipboard. HTML would change some of the characters that a name may have.
func exact(text string) string {
	encoded, _ := json.Marshal(text) // text always encodes
	return string(encoded)
}

func spaced(name string) string { return strings.ReplaceAll(name, "_", " ") }

func number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// span rounds down, so that a deadline never seems further than it is.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%d s", max(d, 0)/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/day)
}
