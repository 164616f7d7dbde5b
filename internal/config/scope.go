package config

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/signin"
	"github.com/driftgate/driftgate/internal/targets"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// Cluster is the Kafka that the pipelines read.
func (c *Config) Cluster() *signin.Kafka { return c.cluster }

func (c *Config) requireRegistry() error {
	switch {
	case c.registry.URL != "":
	case c.registry.RequireRegistered:
		return errors.New("require_registered needs schema_registry.url")
	case c.reportsFormat == "json_schema":
		return errors.New("reports.format json_schema needs schema_registry.url")
	}
	return nil
}

// Registry connects to it, or is nil if there is none. registers says whether schemas will be added to it.
func (c *Config) Registry(ctx context.Context) (_ *registry.Client, registers bool, err error) {
	if c.registry.URL == "" {
		return nil, false, c.requireRegistry()
	}
	client, err := registry.Open(ctx, c.registry.Options)
	if err != nil {
		return nil, false, err
	}
	return client, c.register || c.reportsFormat == "json_schema", nil
}

// Destination returns a pipeline's target, and what the configuration alone says of its tables.
func (c *Config) Destination(name string) (targets.Target, sinks.Scope) {
	p := c.pipelines[slices.IndexFunc(c.pipelines, func(p *pipeline) bool { return p.Name == name })]
	scope := sinks.Scope{Evolves: p.options.Policy.Enabled || slices.ContainsFunc(p.overrides, func(o override) bool { return o.options.Policy.Enabled })}
	in, fixedSchema := p.known(p.schema)
	table, fixedTable := p.known(p.table)
	switch name := (schema.Name{Schema: in, Table: table}); {
	case !fixedSchema:
		scope.AnySchema = true
	case fixedTable:
		scope.Tables = append(scope.Tables, name)
	default:
		scope.Open = append(scope.Open, name)
	}
	return p.target, scope
}

// known is what a name starts with before any event is seen, and whether that is all of it.
func (p *pipeline) known(t template) (start string, whole bool) {
	text := string(t)
	for label, value := range p.Labels {
		if value != "" {
			text = strings.ReplaceAll(text, "{labels."+label+"}", value)
		}
	}
	if len(p.Topics) == 1 && p.Pattern == nil {
		text = strings.ReplaceAll(text, "{topic}", p.Topics[0])
	}
	if p.options.Policy.LowercaseNames {
		text = strings.ToLower(text)
	}
	if at := placeholder.FindStringIndex(text); at != nil {
		return text[:at[0]], false
	}
	return text, true
}
