package cli

import (
	"context"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/explain"
	"github.com/driftgate/driftgate/internal/targets"
)

// registerCompletions sets up shell completion for the flags and arguments of a command and of its subcommands.
func registerCompletions(command *cobra.Command) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if complete := completionOf(command, flag.Name); complete != nil && flag.NoOptDefVal == "" {
			_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // It fails only if the flag has one already.
		}
	})
	if command.ValidArgsFunction == nil && !strings.Contains(command.Use, "FILE") && !command.HasSubCommands() {
		command.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, child := range command.Commands() {
		registerCompletions(child)
	}
}

// completionOf returns the completion for a flag's value, or nil if the flag takes any file.
func completionOf(command *cobra.Command, flag string) cobra.CompletionFunc {
	words := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	prefixes := func(ending string, words ...string) cobra.CompletionFunc {
		choices := strings.Fields(strings.Join(words, ending+" ") + ending)
		return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace)
	}
	policyKey := strings.ReplaceAll(flag, "-", "_")
	inSchemaPlan := command.Parent() != nil && command.Parent().Name() == "schema"
	switch {
	case inSchemaPlan && slices.Contains(config.PolicyKeys, policyKey):
		return words(config.PolicyValues(policyKey)...)
	case inSchemaPlan && (flag == "source" || flag == "target"), flag == "schema", flag == "import":
		return nil
	case flag == "filter" && command.Parent().Name() == "dead-letters":
		return prefixes("=", letterFields...)
	}
	switch flag {
	case "config":
		return cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
	case "output":
		return func(completing *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return outputsOf(completing), cobra.ShellCompDirectiveNoFileComp
		}
	case "log-format":
		return words("text", "json")
	case "log-level":
		return words("debug", "info", "warn", "error")
	case "dialect":
		return words(targets.Dialects()...)
	case "source-dialect":
		return words("postgres", "mssql", "mysql", "clickhouse", "bigquery", "sqlite", "api")
	case "as":
		var forms []string
		for _, form := range slices.Sorted(maps.Keys(explain.Approvals)) {
			forms = append(forms, cobra.CompletionWithDesc(form, explain.Approvals[form]))
		}
		return words(forms...)
	case "to":
		return words("earliest", "now")
	case "outcome":
		return words(events.Created, events.Applied, events.Held, events.Released, events.Recreated, events.Noted)
	case "webhook-format":
		return words("json", "slack")
	case "filter":
		return prefixes("=", "table", "pipeline")
	case "target":
		return prefixes("", targets.URLPrefixes()...)
	}
	return cobra.NoFileCompletions
}

// completeTopics offers the topics that the configuration names.
func (c *connection) completeTopics(*cobra.Command, []string, string) (topics []string, _ cobra.ShellCompDirective) {
	c.short.Topics = nil
	if loaded, err := c.load(); err == nil {
		for _, p := range loaded.Unconnected(nil).Pipelines {
			topics = append(topics, p.Topics...)
		}
	}
	return topics, cobra.ShellCompDirectiveNoFileComp
}

// completeTables offers the tables that have been loaded, if the target answers within three seconds.
func (c *connection) completeTables(
	command *cobra.Command, given []string, _ string,
) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), 3*time.Second)
	defer cancel()
	loaded, err := c.load()
	if err == nil {
		err = loaded.With(ctx, slog.New(slog.DiscardHandler), config.Needs{}, func(all consumer.Config) error {
			for _, p := range all.Pipelines {
				tables, err := consumer.LoadedTables(ctx, p.Name, p.Sink)
				if err != nil {
					return err
				}
				for _, table := range tables {
					// A producer chooses the name, and a shell's completion expands what it is given.
					if name := table.String(); plainName.MatchString(name) && !slices.Contains(given, name) {
						names = append(names, name)
					}
				}
			}
			return nil
		})
	}
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

var plainName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)
