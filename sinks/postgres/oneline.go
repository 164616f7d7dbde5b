package postgres

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// quotedOrSpace matches a string with escapes, a plain string, a quoted name, and the space between them.
var quotedOrSpace = regexp.MustCompile(`(?s)\bE'(?:[^'\\]|''|\\.)*'|'(?:[^']|'')*'|"(?:[^"]|"")*"|\s+`)

// oneLine rewrites SQL that has no comments, so that it means the same and has no line break or other control
// character. It can then be pasted from wherever it is shown.
func oneLine(sql string) string {
	return quotedOrSpace.ReplaceAllStringFunc(sql, func(token string) string {
		switch {
		case strings.TrimSpace(token) == "":
			return " "
		case !strings.ContainsFunc(token, isControl):
			return token
		case token[0] == 'E':
			return escapeControls(token, `\u%04X`)
		case token[0] == '\'':
			return "E" + escapeControls(strings.ReplaceAll(token, `\`, `\\`), `\u%04X`)
		}
		return "U&" + escapeControls(strings.ReplaceAll(token, `\`, `\\`), `\%04X`)
	})
}

func isControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func escapeControls(text, format string) string {
	var b strings.Builder
	for _, r := range text {
		if isControl(r) {
			fmt.Fprintf(&b, format, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
