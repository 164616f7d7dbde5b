package config

import (
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/targets"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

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
