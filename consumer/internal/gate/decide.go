package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// decision is what one event's schema means for the table as it stands.
type decision struct {
	event  *Event
	schema *decode.Schema // the event's, or what it comes to with this table
	shape  *decode.Shape
	record state.Record[state.Table]
	feeder *state.Feeder // nil at first contact
	input  evolution.Input
	// takeover lets this source have a table that another one feeds.
	takeover bool

	plan evolution.Plan
	// id fingerprints the plan under the configured policy. An approval is for one id.
	id       string
	approval *state.Approval

	subject      string
	verdict      registry.Verdict
	mustRegister bool

	// With either of these, there is no plan.
	fault string // why the record is a bad one
	idle  bool   // it is a tombstone with nothing to delete
	// outgrown says that plain JSON has brought more columns than it may.
	outgrown bool
}

// decide changes nothing. It returns a *block if the event may not pass.
func (g *Gate) decide(ctx context.Context, e *Event) (*decision, error) {
	d, err := g.consider(ctx, e)
	if err != nil || d.fault != "" || d.idle {
		return d, err
	}
	if most := e.Options.MaxSources; d.feeder == nil && d.feeds() && e.Options.Shared && most > 0 && len(d.record.Value.Feeders) >= most {
		return nil, &block{cause: causeSources, id: causeSources, event: e, reason: fmt.Sprintf(
			"%s would be one more source of the table than the %d that max_sources allows", e.Source, most)}
	}
	if d.outgrown {
		return nil, d.unfit()
	}
	d.id = decode.Fingerprint(d.schema.Fingerprint, Changes(d.plan), evolution.SQL(d.plan.DDL()))
	if g.lane.Value.Hold != nil && g.position(e).Before(d.record.Value.Refreshed) && d.record.Value.Refreshed.Partition != e.Partition {
		return nil, &block{reason: "a full refresh in another partition supersedes the event", event: e, superseded: true}
	}
	if len(g.orphans) > 0 && !e.refreshes() && !g.approved(causeTopicReplaced, AsSkip) {
		return nil, &block{cause: causeTopicReplaced, id: causeTopicReplaced, event: e, reason: fmt.Sprintf(
			"topic %s was deleted and made again, so records that were never read may be gone", e.Topic)}
	}
	for _, a := range g.approvals(d.id) {
		if slices.Contains([]string{AsApply, AsIgnore, AsNewColumn}, a.As) {
			d = d.approvedAs(a.As)
			d.approval = &a
		}
	}
	if !d.plan.Breaking() {
		if err := g.checkRegistry(ctx, d); err != nil {
			return nil, err
		}
	}
	return d, cmp.Or(d.obstacle(), d.unfit())
}

// consider plans under the configured policy.
func (g *Gate) consider(ctx context.Context, e *Event) (*decision, error) {
	d := &decision{event: e, schema: e.Schema, input: evolution.Input{Dialect: g.Sink.Dialect()}}
	// DDL and record change together, so the record is read on both sides of the table to get a pair that belongs together.
	var err error
	if d.record, err = TableRecord(ctx, g.Sink, g.name); err != nil {
		return nil, err
	}
	table, err := g.Sink.Inspect(ctx, d.record.Value.Name)
	if err != nil {
		return nil, err
	}
	if now, err := TableRecord(ctx, g.Sink, g.name); err != nil {
		return nil, err
	} else if now.Version != d.record.Version {
		return g.consider(ctx, e)
	}
	for i, f := range d.record.Value.Feeders {
		if f.Pipeline == g.partition.Pipeline && f.Source == e.Source {
			d.feeder = &d.record.Value.Feeders[i]
		}
	}
	if e.Op == decode.Tombstone {
		d.aimTombstone(table)
	} else if e.Schema.Inferred {
		d.infer(table)
	}
	if d.input.Target = table; d.fault != "" || d.idle || d.outgrown {
		return d, nil
	}
	g.Observer.Checked(g.partition.Pipeline, table.Name.String(), g.labels(e))
	options := e.Options
	d.shape = d.schema.Shape(d.shaping())
	d.input = evolution.Input{
		Columns: d.shape.Columns, Managed: d.shape.Managed, Key: d.shape.Key, Layout: options.Layout,
		Target: table, Expected: len(d.record.Value.Feeders) > 0, Shared: options.Shared, Excluded: options.Shaping.Foreign,
		Older: g.older(d), Partial: e.Op == decode.Tombstone || d.schema.Inferred,
		Policy: options.Policy, Dialect: g.Sink.Dialect(),
	}
	if e.refreshes() && options.Recreate && !table.Exists {
		d.input.Expected = false // there is nothing to set aside
	}
	if options.Mode == Replace {
		d.input.Pinned = options.ReplaceBy
	} else if len(d.shape.Key) > 0 && options.Shaping.Version != "" {
		d.input.Pinned = []string{options.Shaping.Version}
	}
	if d.feeder != nil {
		history := d.feeder.History
		if !options.merges() {
			history.Key = nil // a person chose to stop merging
		}
		d.input.History = &history
	}
	if d.replan(); d.plan.Breaking() && g.tied(d) {
		d.input.Older = true
		d.replan()
	}
	return d, nil
}

// shaping returns how the schema loads, and the key by which its rows are matched.
func (d *decision) shaping() (decode.Shaping, []string) {
	o := d.event.Options
	shaping, key := o.Shaping, d.schema.Key
	if shaping.Decimals = decode.DecimalsFor(d.input.Dialect); len(o.UniqueKey) > 0 {
		key = o.UniqueKey
	}
	if !o.merges() {
		key = nil
	}
	if o.Mode == Append {
		shaping.Deletes = decode.IgnoreDeletes
	}
	return shaping, key
}

// replan runs the planner, and adds what only the gate can know.
func (d *decision) replan() {
	d.plan = evolution.Decide(d.input)
	add := func(t evolution.ChangeType, breaking bool, format string, args ...any) {
		d.plan.Changes = append(d.plan.Changes, evolution.Change{Type: t, Breaking: breaking, Reason: fmt.Sprintf(format, args...)})
	}
	e, name := d.event, d.input.Target.Name
	if feeders := d.record.Value.Feeders; d.feeder == nil && len(feeders) > 0 && !d.input.Shared && !d.takeover {
		d.plan.Changes = nil // comparing the two sources' columns would only distract
		add(evolution.NameCollision, true, "%s is fed by %s of pipeline %s, and now %s would load into it too",
			name, feeders[0].Source, feeders[0].Pipeline, e.Source)
		return
	}
	if e.Options.Mode == Merge && len(d.shape.Key) == 0 {
		add(evolution.KeyChange, true, "%s needs a key, and neither the event nor strategy.unique_key gives one", Merge)
	}
	if len(d.shape.Columns) == 0 {
		add(evolution.DropColumn, true, "columns.include and columns.exclude leave no column of %s", e.Source)
	}
	kept := strings.HasSuffix(strings.ToLower(name.Table), strings.ToLower(e.Configured.Table)) &&
		(name.Schema == "" || e.Configured.Schema == "" || strings.EqualFold(name.Schema, e.Configured.Schema))
	if d.feeder == nil && !kept {
		add(evolution.NameMapping, false, "%s cannot take the table name '%s', so it loads as '%s'", d.input.Dialect.Name(), e.Configured, name)
	}
}

// under returns the decision as it would be after adjust.
func (d *decision) under(adjust func(*decision)) *decision {
	other := *d
	adjust(&other)
	other.replan()
	return &other
}

// approvedAs lets through all that can pass without losing a value.
func (d *decision) approvedAs(as string) *decision {
	return d.under(func(d *decision) {
		p := &d.input.Policy
		p.Enabled, p.ApplySafe, p.Mode, p.AllowReserved, p.RelaxRequired = true, true, evolution.Widening, true, true
		p.OnRemovedColumn, p.OnNarrowing = evolution.Ignore, evolution.Keep
		if as == AsNewColumn {
			p.OnTypeChange = evolution.NewColumn
		}
		if d.takeover = true; !d.input.Target.Adopted {
			d.input.Expected, d.input.History, d.input.Older = false, nil, false
		}
	})
}

// checkRegistry puts a new schema to the registry. One that a record names by id was judged when it was registered.
func (g *Gate) checkRegistry(ctx context.Context, d *decision) (err error) {
	client, e, registered := g.Registry.Client, d.event, d.schema.Registered
	known := d.feeder != nil && (d.feeder.Schema == d.schema.Fingerprint || slices.Contains(d.feeder.Accepted, d.schema.Fingerprint))
	if client == nil || e.Op == decode.Tombstone {
		return nil
	}
	d.mustRegister = client.RequiresRegistered()
	switch byID := registered.Lookup.Topic != ""; {
	case byID && !known:
		d.subject = cmp.Or(registered.Subject, g.Registry.Subject(e.Topic, e.Source))
		d.verdict.Refusal, err = client.Admit(ctx, registered.Lookup, registered.Name, g.Registry.Subject(e.Topic, e.Source))
	case byID, known && (d.input.Older || !g.Registry.Register), (d.input.Older || d.schema.Inferred) && !d.mustRegister:
	default:
		d.subject = g.Registry.Subject(e.Topic, e.Source)
		d.verdict, err = client.Check(ctx, d.subject, e.Source.String(), d.landed())
	}
	if err != nil {
		return sideOutage{err}
	}
	if d.verdict.Refusal != "" && !known && (d.approval == nil || !d.approval.Overrules) {
		d.plan.Changes = append(slices.Clip(d.plan.Changes), evolution.Change{
			Type: evolution.RegistryIncompatible, Breaking: true,
			Reason: fmt.Sprintf("the registry refuses the schema under subject %s: %s", d.subject, d.verdict.Refusal),
		})
	}
	return nil
}

// landed returns the schema's columns after renames and generated columns.
func (d *decision) landed() []schema.Column {
	columns := slices.Clone(d.shape.Columns)
	for i, c := range columns {
		if columns[i].Name = d.plan.Mapping[i]; d.input.Older {
			continue // the plan's history is that of the newer schema
		}
		accepted := d.plan.History.Columns[i]
		columns[i].Nullable = c.Nullable || accepted.Relaxed || accepted.Generated != ""
	}
	return columns
}

// obstacle returns the block that keeps the plan from running now, if there is one.
func (d *decision) obstacle() error {
	options, ddl := d.event.Options, d.plan.DDL()
	alters := len(ddl) > 0 && d.input.Target.Exists
	if d.plan.Breaking() {
		return d.block(causeBreaking, "breaking schema evolution changes: "+reasons(d.plan, true))
	}
	if d.plan.Withheld {
		setting := "apply_safe"
		if !options.Policy.Enabled {
			setting = "enabled"
		}
		return d.block(causeWithheld, fmt.Sprintf("the table needs DDL, and schema_evolution.%s is false: %s", setting, reasons(d.plan, false)))
	}
	for _, statement := range ddl {
		if statement.Obstacle != "" {
			return d.block(causeRefused, statement.Obstacle)
		}
	}
	if alters {
		return d.untimely()
	}
	return nil
}

// untimely returns the block that ddl_mode puts in the way of changing a table that exists, if any.
func (d *decision) untimely() error {
	switch options := d.event.Options; {
	case d.approval != nil:
	case options.DDLMode == ManualApproval:
		return d.block(causeApproval, "the table needs DDL, and ddl_mode is manual_approval: "+reasons(d.plan, d.plan.Breaking()))
	case options.DDLMode == SafeWindow && !options.Window.Contains(time.Now()):
		return d.block(causeWindow, fmt.Sprintf("the table needs DDL, which waits for the window %s: %s", options.Window, reasons(d.plan, d.plan.Breaking())))
	}
	return nil
}

func (d *decision) block(cause, reason string) *block {
	return &block{cause: cause, reason: reason, id: d.id, event: d.event, decision: d, seen: d.input.Target, recheck: byDeciding}
}

// targets names the target columns of some of the source's.
func (d *decision) targets(names []string) (targets []string) {
	for _, name := range names {
		targets = append(targets, d.plan.Mapping[schema.Find(d.shape.Columns, name)])
	}
	return targets
}
