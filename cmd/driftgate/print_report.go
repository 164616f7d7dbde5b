package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
)

var outcomeStyles = map[string]style{
	events.Created: green, events.Applied: green, events.Released: green, events.Held: red, events.Recreated: yellow, events.Noted: cyan,
}

// approvals says what each form does, beside a step that uses it.
var approvals = map[string]string{
	"apply":      "let this plan through",
	"ignore":     "go on without what is in the way",
	"new_column": "load new values into a generated column",
	"recreate":   "rebuild the table from the next full refresh",
	"skip":       "never load these records",
}

// approvalStep finds the form after a table's name, which may have " --as " in it too.
var approvalStep = regexp.MustCompile(`^driftgate approve (?:'.*' |\S+ )?--as (\w+)`)

const indent = "  "

func (p *printer) report(r events.DriftReport) {
	where := ""
	if r.Origin.Offset >= 0 {
		where = fmt.Sprintf("%s[%d] offset %d, %s", r.Origin.Topic, r.Origin.Partition, r.Origin.Offset, r.Time.Local().Format(time.DateTime))
	}
	p.line(outcomeStyles[r.Outcome].of("%-9s ", strings.ToUpper(r.Outcome)), bold.of("%s  ", r.Table), faint.of("%s", where))
	if r.Reason != "" && r.Cause != "breaking_change" {
		p.line(plain.of("%s%s", indent, r.Reason))
	}
	p.changes(r.Changes)
	if r.Skipped != nil {
		p.line(yellow.of("%sskipped: the table's records at offsets %d to %d", indent, r.Skipped.From, r.Skipped.To))
	}
	if r.Outcome == events.Held {
		p.list("waiting", r.DDL)
	} else {
		p.list("sql", r.DDL)
	}
	p.steps(r.NextSteps)
	p.line()
}

func (p *printer) list(title string, statements []string) {
	for _, statement := range statements {
		p.line(faint.of("%s%-8s%s;", indent, title, statement))
		title = ""
	}
}

func (p *printer) steps(steps []string) {
	if len(steps) > 0 {
		p.line(plain.of("%sto go on, do one of these:", indent))
	}
	for _, step := range steps {
		var note span
		if form := approvalStep.FindStringSubmatch(step); form != nil {
			note = faint.of("  # %s", approvals[form[1]])
		} else if key, _, ok := strings.Cut(step, ": "); ok && !strings.Contains(key, " ") {
			note = faint.of("  # under sink.options, then restart")
		}
		p.line(cyan.of("%s%s%s", indent, indent, step), note)
	}
}

func (p *printer) changes(changes []events.Change) {
	var rows [][]span
	for _, c := range changes {
		kind, note := green.of("%s", c.ChangeType), span{}
		if c.Breaking {
			kind, note = red.of("%s", c.ChangeType), red.of("breaking")
		} else if c.RiskLevel != string(evolution.MetadataOnly) {
			note = yellow.of("%s", c.RiskLevel)
		}
		if c.ChangeType != string(evolution.CreateTable) {
			rows = append(rows, []span{kind, bold.of("%s", c.Column), note, plain.of("%s", describe(c))})
		}
	}
	p.table(indent, rows)
}

// describe gives a change as before → after where that says all, and else its reason.
func describe(c events.Change) string {
	side := func(t *events.ColumnType, other *events.ColumnType) string {
		switch {
		case t == nil:
			return "(none)"
		case !t.Nullable && (other == nil || (other.Nullable && c.ChangeType == string(evolution.NullabilityTighten))):
			return t.Dtype + " not null"
		}
		return t.Dtype
	}
	arrow := side(c.Target, c.Source) + " → " + side(c.Source, c.Target)
	detail := afterTypes(strings.TrimPrefix(c.Reason, "column '"+c.Column+"'"))
	switch evolution.ChangeType(c.ChangeType) {
	case evolution.AddColumn, evolution.TypeWiden, evolution.TypeNarrow, evolution.TypeChange, evolution.NullabilityTighten,
		evolution.AddGeneratedColumn, evolution.MapToGeneratedColumn:
		return strings.TrimSuffix(arrow+", "+detail, ", ")
	case evolution.NullabilityRelax:
		return c.Target.Dtype + " not null → " + c.Target.Dtype
	case evolution.DropColumn:
		_, detail, _ = strings.Cut(c.Reason, "; ")
		return strings.TrimSuffix(arrow+"; "+detail, "; ")
	default:
		return cmp.Or(c.Reason, arrow)
	}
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
