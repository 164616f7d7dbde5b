package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/explain"
)

// differsError is the error of a verification that has found a difference. It makes the exit code 3.
type differsError struct{ error }

func (a *app) verify() *cobra.Command {
	command := &cobra.Command{
		Use: "verify [TABLE...]", Short: "Compare tables with what their topics say that they should have",
		Long: "Works out from the topics what each table should have at its committed offsets (its marks), and compares\n" +
			"that with its rows. It only reads, and the daemon may go on loading. Large tables are sorted in $TMPDIR.\n" +
			"It exits with 3 if a table differs, and else with 1 if one could not be checked.",
		Example: "  driftgate verify landing.orders --keys",
	}
	var verification consumer.Verification
	connection, flags := a.connection(command), command.Flags()
	keys := flags.Bool("keys", false, "print the keys of rows that differ")
	flags.BoolVar(&verification.Values, "values", false, "print their keys, and their expected and stored values")
	limit := flags.Int("limit", 20, "how many rows of each table --keys and --values print")
	command.RunE = func(_ *cobra.Command, args []string) error {
		switch shows := *keys || verification.Values; {
		case *limit < 1:
			return errors.New("--limit must be at least 1")
		case shows:
			verification.Examples = *limit
		case flags.Changed("limit"):
			return errors.New("--limit needs --keys or --values")
		}
		verification.Tables, verification.Progress = args, a.verifyProgress()
		return connection.with(command, config.Needs{Registry: true}, func(c consumer.Config) error {
			tables, err := consumer.Verify(command.Context(), c, verification)
			a.stderr.set("")
			if err != nil {
				return err
			}
			a.show(map[string]any{"tables": tables}, func() { a.printVerified(tables, verification.Examples > 0) })
			return a.verdictOf(tables)
		})
	}
	return command
}

// verifyProgress returns a callback that rewrites one line on a terminal, and elsewhere logs a line every ten seconds.
func (a *app) verifyProgress() func(consumer.VerifyProgress) {
	every := 10 * time.Second
	if a.stderr.terminal {
		every = 200 * time.Millisecond
	}
	told := time.Now()
	return func(p consumer.VerifyProgress) {
		if time.Since(told) < every {
			return
		}
		told = time.Now()
		done := humanize.Comma(p.Done)
		if p.Total > 0 {
			done = fmt.Sprintf("%d%%", 100*p.Done/p.Total)
		}
		if a.stderr.terminal {
			a.stderr.set(explain.Printable(p.Step) + ": " + done)
		} else {
			a.log.Info("verifying", "step", p.Step, "done", done)
		}
	}
}

func (a *app) verdictOf(tables []consumer.Verified) error {
	names := map[string][]string{}
	for _, t := range tables {
		names[t.Verdict] = append(names[t.Verdict], a.out.nameOf(t.Table, t.Pipeline))
	}
	var err error
	if unchecked := names[consumer.VerifiedNot]; len(unchecked) > 0 {
		err = errors.New("could not be checked: " + strings.Join(unchecked, ", "))
	}
	if differing := names[consumer.VerifiedDiffers]; len(differing) > 0 {
		return errors.Join(differsError{errors.New("not as the topic says: " + strings.Join(differing, ", "))}, err)
	}
	return err
}

func (a *app) printVerified(tables []consumer.Verified, withExamples bool) {
	rows := [][]span{heading("TABLE", "VERDICT", "ROWS", "MISSING", "DIFFERENT", "EXTRA", "UNJUDGED")}
	for _, t := range tables {
		color := yellow
		switch t.Verdict {
		case consumer.VerifiedEqual:
			color = green
		case consumer.VerifiedDiffers:
			color = red
		}
		row := []span{bold.of("%s", a.out.nameOf(t.Table, t.Pipeline)), color.of("%s", strings.ReplaceAll(t.Verdict, "_", " "))}
		for _, n := range []int64{t.Rows, t.Missing, t.Different, t.Extra, t.Unjudged} {
			if t.Verdict == consumer.VerifiedNot {
				row = append(row, faint.of("-"))
			} else {
				row = append(row, plain.of("%s", humanize.Comma(n)))
			}
		}
		rows = append(rows, row)
	}
	a.out.table("", rows)
	for _, t := range tables {
		if lines := detailsOf(t); len(lines) > 0 {
			a.out.line()
			a.out.line(bold.of("%s", a.out.nameOf(t.Table, t.Pipeline)))
			for _, line := range lines {
				a.out.line(plain.of("  %s", line))
			}
		}
	}
	if !withExamples && slices.ContainsFunc(tables, func(t consumer.Verified) bool { return t.Verdict == consumer.VerifiedDiffers }) {
		a.out.line()
		a.out.line(faint.of("--keys shows which rows differ, and --values how."))
	}
}

func detailsOf(t consumer.Verified) []string {
	lines := slices.Clone(t.Notes)
	if t.DeadLetters+t.Skipped > 0 {
		lines = append(lines, fmt.Sprintf("not expected in the table: %s and %s",
			plural(t.DeadLetters, "dead letter"), plural(t.Skipped, "skipped record")))
	}
	for _, name := range slices.Sorted(maps.Keys(t.Columns)) {
		lines = append(lines, fmt.Sprintf("column %s differs in %s", name, plural(t.Columns[name], "row")))
	}
	for _, e := range t.Examples {
		line := strings.TrimSpace(e.Kind + " " + listValues(e.Key))
		if len(e.Columns) > 0 {
			line += " in " + strings.Join(e.Columns, ", ")
		}
		if e.Record != "" {
			line += ", last changed at " + e.Record
		}
		lines = append(lines, line)
		if e.Expected != nil {
			lines = append(lines, "  expected "+listValues(e.Expected))
		}
		if e.Found != nil {
			lines = append(lines, "  found    "+listValues(e.Found))
		}
	}
	return lines
}

func listValues(values map[string]*string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text := "NULL"
		if value := values[name]; value != nil {
			text = strconv.Quote(*value)
		}
		pairs = append(pairs, name+"="+text)
	}
	return strings.Join(pairs, " ")
}
