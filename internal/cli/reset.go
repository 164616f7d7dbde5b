package cli

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/internal/config"
)

func (a *app) reset() *cobra.Command {
	command := &cobra.Command{
		Use: "reset TABLE --to earliest|now|TIME|OFFSET", Short: "Move the offsets from which a table loads",
		Args: cobra.ExactArgs(1),
		Long: "Moves a table's committed offsets (its marks), and ends its holds. It removes no row: going back loads\n" +
			"records again, which doubles the rows of a table that appends. A table that is gone is created again.",
		Example: "  driftgate reset landing.orders --to 2026-12-01T00:00:00Z --dry-run",
	}
	var rewind consumer.Rewind
	connection, flags := a.connection(command), command.Flags()
	to := flags.String("to", "", "earliest, now, a time, or an offset")
	partition := flags.Int32("partition", 0, "only this partition")
	flags.BoolVar(&rewind.DryRun, "dry-run", false, "show the moves, and make none")
	addByFlag(command, &rewind.By)
	command.RunE = func(_ *cobra.Command, args []string) error {
		var ok bool
		if offset, err := strconv.ParseInt(*to, 10, 64); err == nil {
			rewind.Offset = &offset
		} else {
			rewind.To, ok = config.ParsePosition(*to)
			if !ok {
				return errors.New("--to must be earliest, now, a time such as 2026-12-01T00:00:00Z, or an offset")
			}
		}
		rewind.Table = args[0]
		if flags.Changed("partition") {
			rewind.Partition = partition
		}
		return connection.with(command, config.Needs{Writes: !rewind.DryRun}, func(c consumer.Config) error {
			moves, err := consumer.Reset(command.Context(), c, rewind)
			if len(moves) > 0 {
				a.show(map[string]any{"dry_run": rewind.DryRun, "moves": moves},
					func() { a.printMoves(moves, rewind.DryRun) })
			}
			return err
		})
	}
	return command
}

func (a *app) printMoves(moves []consumer.Move, dryRun bool) {
	rows := [][]span{heading("TABLE", "PARTITION", "MARK", "")}
	for _, m := range moves {
		var effect span
		if m.To < m.From {
			effect = yellow.of("%s will be read again", plural(m.From-m.To, "offset"))
		} else if m.To > m.From {
			effect = yellow.of("%s will be skipped", plural(m.To-m.From, "offset"))
		}
		rows = append(rows, []span{bold.of("%s", a.out.nameOf(m.Table, m.Pipeline)), plain.of("%s[%d]", m.Topic, m.Partition),
			plain.of("%d → %d", m.From, m.To), effect})
	}
	a.out.table("", rows)
	if dryRun {
		a.out.line(plain.of("A dry run: nothing was moved."))
	}
}
