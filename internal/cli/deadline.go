package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

// deadlines has the default of --timeout for each command that has one. Those that may read a whole table or topic have
// none by default. Each of their calls to a target still has target_timeout.
var deadlines = map[string]time.Duration{
	"plan": 10 * time.Minute, "check": 10 * time.Minute, "status": 10 * time.Minute, "history": 10 * time.Minute,
	"reset": 10 * time.Minute, "resync": 10 * time.Minute, "approve": 0, "convert": 0, "verify": 0, "list": 0, "replay": 0,
}

// addDeadline gives --timeout to a command and its subcommands, if they connect and end by themselves.
func addDeadline(command *cobra.Command) {
	for _, child := range command.Commands() {
		addDeadline(child)
	}
	usual, ends := deadlines[command.Name()]
	if !ends || command.Flags().Lookup("config") == nil {
		return
	}
	timeout, run := command.Flags().Duration("timeout", usual, "give up after this long; 0 is never"), command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if *timeout <= 0 {
			return run(command, args)
		}
		gaveUp := fmt.Errorf("gave up after %s: --timeout allows longer", *timeout)
		ctx, cancel := context.WithTimeoutCause(command.Context(), *timeout, gaveUp)
		defer cancel()
		command.SetContext(ctx)
		err := run(command, args)
		if deadline, _ := ctx.Deadline(); err != nil && time.Now().After(deadline) {
			return gaveUp
		}
		return err
	}
}
