package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schema"
)

// Registry is the schema registry that new schemas are checked against. Nothing is checked if Client is nil.
type Registry struct {
	Client  *registry.Client
	Subject func(topic string, source schema.Name) string
	// Register says that accepted schemas are added to their subjects.
	Register bool
}

// SideOutage is the failure of something other than the target, such as the registry. Other tables may not need that
// just now, so the table that does must not keep them waiting.
type SideOutage struct{ Err error }

func (o SideOutage) Error() string { return o.Err.Error() }

// checkRegistry asks the registry about a schema that is new to the table, and adds a refusal to the plan as a
// breaking change. A schema that a record names by its id passed the compatibility check when it was registered.
func (p *Planner) checkRegistry(ctx context.Context, d *Decision) (err error) {
	client, e, registered, fingerprint := p.Registry.Client, d.Event, d.schema.Registered, d.schema.Fingerprint
	if client == nil || e.Op == decode.Tombstone {
		return nil
	}
	defer p.Observer.Calling("the schema registry")()
	d.mustRegister = client.RequiresRegistered()
	known := d.feeder != nil && (d.feeder.Schema == fingerprint || slices.Contains(d.feeder.Accepted, fingerprint))
	byID := registered.Lookup.Topic != ""
	switch {
	case byID && !known:
		subject := p.Registry.Subject(e.Topic, e.Source)
		d.subject = cmp.Or(registered.Subject, subject)
		d.verdict.Refusal, err = client.Admit(ctx, registered.Lookup, registered.Name, subject)
	case byID:
	case known && (d.input.Older || !p.Registry.Register):
	case (d.input.Older || d.schema.Inferred) && !d.mustRegister:
	default:
		d.subject = p.Registry.Subject(e.Topic, e.Source)
		d.verdict, err = client.Check(ctx, d.subject, e.Source.String(), d.columnsAsLoaded())
	}
	if err != nil {
		return SideOutage{err}
	}
	if d.verdict.Refusal != "" && !known && !d.overrulesRegistry() {
		d.Plan.Changes = append(slices.Clip(d.Plan.Changes), evolution.Change{
			Type: evolution.RegistryIncompatible, Breaking: true,
			Reason: fmt.Sprintf("the registry refuses the schema under subject %s: %s", d.subject, d.verdict.Refusal),
		})
	}
	return nil
}

// overrulesRegistry reports whether a person has approved the schema in spite of the registry. One who has had the table
// converted to a new type has, since a registry that checks compatibility is bound to refuse that type.
func (d *Decision) overrulesRegistry() bool {
	a := d.Approval
	return a != nil && (a.Overrules || (a.Rework != nil && len(a.Rework.Retypes) > 0 && !d.mustRegister))
}

// columnsAsLoaded returns the schema's columns after renames and generated columns.
func (d *Decision) columnsAsLoaded() []schema.Column {
	columns := slices.Clone(d.shape.Columns)
	for i, c := range columns {
		columns[i].Name = d.Plan.Mapping[i]
		if d.input.Older {
			continue // The plan's history is that of the newer schema.
		}
		accepted := d.Plan.History.Columns[i]
		columns[i].Nullable = c.Nullable || accepted.Relaxed || accepted.Generated != ""
	}
	return columns
}

// Register adds a decision's schema to its subject, if the pipeline does that and the subject lacks it. It returns
// the subject, and the registry's refusal or "". The caller registers only what the table has accepted, and does so
// again after a restart, so that a held schema is never registered.
func (p *Planner) Register(ctx context.Context, d *Decision) (subject, refusal string, err error) {
	if !p.Registry.Register || d.verdict.Text == "" || d.verdict.Version > 0 {
		return d.subject, "", nil
	}
	if d.verdict.Refusal != "" {
		return d.subject, d.verdict.Refusal, nil
	}
	defer p.Observer.Calling("the schema registry")()
	verdict, err := p.Registry.Client.Register(ctx, d.subject, d.verdict)
	if err != nil {
		return d.subject, "", SideOutage{err}
	}
	return d.subject, verdict.Refusal, nil
}
