package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/events"
)

func (a *app) reports() *cobra.Command {
	command := &cobra.Command{Use: "reports", Short: "Read the drift reports from their topic", Args: cobra.NoArgs}
	connection := a.connection(command)
	follow := command.Flags().BoolP("follow", "f", false, "go on, and show new reports as they come")
	command.RunE = func(*cobra.Command, []string) error {
		loaded, err := connection.load()
		if err != nil {
			return err
		}
		// What is already there comes from several partitions, and is shown in order of time.
		var earlier []events.DriftReport
		visit := func(r events.DriftReport) { earlier = append(earlier, r) }
		return consumer.ReadReports(command.Context(), loaded.Kafka(a.log), *follow, func(r events.DriftReport) { visit(r) }, func() {
			slices.SortStableFunc(earlier, func(x, y events.DriftReport) int { return x.Time.Compare(y.Time) })
			visit = a.showReport
			for _, r := range earlier {
				visit(r)
			}
			if len(earlier) == 0 && !*follow && a.output == "text" {
				a.out.line(plain.of("There are no reports yet."))
			}
		})
	}
	return command
}

// showReport writes JSON on one line.
func (a *app) showReport(r events.DriftReport) {
	if a.output == "json" {
		a.out.json(r, "")
	} else {
		a.out.report(r)
	}
}
