// Package explain puts reports into words, in the same way for the terminal and for the status page.
package explain

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
)

// IsControl reports whether a character can move the cursor, or reorder the text around it.
func IsControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// Printable replaces each control character with its escape sequence.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if IsControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Approvals describes each form of approval.
var Approvals = map[string]string{
	"rename":     "rename the table's column, with its values",
	"convert":    "convert the stored values to the source's new type, or give the table the source's new key",
	"apply":      "run the held SQL, rebuilding any views in its way, or apply the held truncate or refresh",
	"ignore":     "keep a dropped or narrowed column and its values, or send the bad rows to dead letters",
	"new_column": "load values of the new type into a generated column, and leave the old ones where they are",
	"recreate":   "replace the table with one that the next full refresh fills",
	"skip":       "never load these records",
}

// approvalStep matches the form of approval in a command. It skips the table's name, which may contain " --as " too.
var approvalStep = regexp.MustCompile(`^driftgate approve (?:'.*' |\S+ )?--as (\w+)`)

// Form returns the form of approval in a next step, or "" if the step is not an approval.
func Form(step string) string {
	if found := approvalStep.FindStringSubmatch(step); found != nil {
		return found[1]
	}
	return ""
}

// IsSetting reports whether a next step is a line for sink.options.
func IsSetting(step string) bool {
	key, _, ok := strings.Cut(step, ": ")
	return ok && !strings.Contains(key, " ")
}

// Difference describes a change as the types before and after it, and any further detail. A change that is not between
// two types has only a Detail.
type Difference struct{ Before, After, Detail string }

// Change describes a change. It takes from the change's reason only what the two types do not already say.
func Change(c events.Change) Difference {
	side := func(t *events.ColumnType, other *events.ColumnType) string {
		switch {
		case t == nil:
			return "(none)"
		case !t.Nullable && (other == nil || (other.Nullable && c.ChangeType == string(evolution.NullabilityTighten))):
			return t.Dtype + " not null"
		}
		return t.Dtype
	}
	d := Difference{Before: side(c.Target, c.Source), After: side(c.Source, c.Target)}
	if c.Impact != nil && c.Wanted != "" { // Both sides then have the target's names for their types.
		d.After = c.Wanted
	}
	switch evolution.ChangeType(c.ChangeType) {
	case evolution.AddColumn, evolution.TypeWiden, evolution.TypeNarrow, evolution.TypeChange, evolution.NullabilityTighten,
		evolution.AddGeneratedColumn, evolution.MapToGeneratedColumn:
		d.Detail = afterTypes(strings.TrimPrefix(c.Reason, "column '"+c.Column+"'"))
	case evolution.NullabilityRelax:
		d.After = cmp.Or(c.Target, &events.ColumnType{}).Dtype
		d.Before = d.After + " not null"
	case evolution.DropColumn:
		_, d.Detail, _ = strings.Cut(strings.TrimPrefix(c.Reason, "column '"+c.Column+"'"), "; ")
	default:
		if c.Reason != "" {
			d = Difference{Detail: c.Reason}
		}
	}
	return d
}

func (d Difference) String() string {
	if d.Before == "" {
		return d.Detail
	}
	separator := ", "
	if d.After == "(none)" {
		separator = "; "
	}
	return strings.TrimSuffix(d.Before+" → "+d.After+separator+d.Detail, separator)
}

// afterTypes returns what follows the first comma that is not inside a type's name.
func afterTypes(reason string) string {
	depth := 0
	for i, r := range reason {
		switch {
		case r == '(' || r == '<':
			depth++
		case r == ')' || (r == '>' && depth > 0):
			depth--
		case r == ',' && depth == 0:
			return strings.TrimSpace(reason[i+1:])
		}
	}
	return ""
}
