package gate

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// A producer chooses the names in a next step, and a person pastes it into a shell or into the configuration.

// flowValue writes a value as JSON, which YAML reads too. The configuration would fill in a ${…} that was not escaped.
func flowValue(value map[string]string) string {
	escaped := map[string]string{}
	for key, text := range value {
		escaped[key] = strings.ReplaceAll(text, "${", "$${")
	}
	text, _ := json.Marshal(escaped) // text always encodes
	return string(text)
}

// command keeps a table's name from being taken for a flag.
func command(name, table, flags string) string {
	if strings.HasPrefix(table, "-") {
		return fmt.Sprintf("driftgate %s %s -- %s", name, flags, shellWord(table))
	}
	return fmt.Sprintf("driftgate %s %s %s", name, shellWord(table), flags)
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:-]*$`)

// shellWord is one printable word. A shell that lacks $'…' gets a wrong name from it, and nothing to run.
func shellWord(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case !strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || !unicode.IsPrint(r) }):
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var b strings.Builder
	for _, c := range []byte(text) {
		if c == '.' || plainWord.Match([]byte{c}) {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, `\%03o`, c)
		}
	}
	return "$'" + b.String() + "'"
}
