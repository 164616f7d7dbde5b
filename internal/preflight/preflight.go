// Package preflight tests the connections and privileges that a configuration needs. It changes nothing.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/internal/billing"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/targets"
	"github.com/driftgate/driftgate/sinks"
)

// checkTimeout bounds the check of one server.
const checkTimeout = time.Minute

// Finding is the result of checking one server, or one pipeline's records.
type Finding struct {
	Name  string       `json:"name"`
	OK    bool         `json:"ok"`
	Error string       `json:"error,omitempty"`
	Lacks []sinks.Lack `json:"lacks"`
	Notes []string     `json:"notes"`
}

func (f *Finding) note(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

func runCheck(ctx context.Context, name string, check func(context.Context, *Finding) error) Finding {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	f := Finding{Name: name, Notes: []string{}}
	if err := check(ctx, &f); err != nil {
		f.Error = err.Error()
	}
	lacks := []sinks.Lack{}
	for _, lack := range f.Lacks { // Pipelines have needs in common, so duplicates are dropped.
		covers := func(l sinks.Lack) bool { return l == lack || (l.Fix == lack.Fix && l.Fix != "" && !l.Optional) }
		if !slices.ContainsFunc(lacks, covers) {
			lacks = append(lacks, lack)
		}
	}
	f.Lacks = lacks
	f.OK = f.Error == "" && !slices.ContainsFunc(lacks, func(l sinks.Lack) bool { return !l.Optional })
	return f
}

// destination is a target, with the tables of all the pipelines that load into it.
type destination struct {
	target    targets.Target
	scope     sinks.Scope
	pipelines []string
}

// Run checks everything. It continues after a failure, so that one run shows as many problems as it can.
func Run(ctx context.Context, c *config.Config, log *slog.Logger) []Finding {
	plan := c.Unconnected(log)
	var authenticated bool
	kafka := runCheck(ctx, "Kafka at "+c.Cluster().Brokers(), func(ctx context.Context, f *Finding) (err error) {
		authenticated, err = checkKafka(ctx, f, c, plan)
		return err
	})
	findings := []Finding{kafka}
	use := targets.Use{ReadOnly: true}
	registry := runCheck(ctx, "the schema registry", func(ctx context.Context, f *Finding) (err error) {
		use.Registry, use.Register, err = c.Registry(ctx)
		if use.Register {
			f.note("the privilege to register a schema cannot be tested without registering one")
		}
		return err
	})
	plan.Registry = use.Registry
	if use.Registry != nil || !registry.OK {
		findings = append(findings, registry)
	}
	glue := runCheck(ctx, "AWS Glue's schema registry", func(ctx context.Context, _ *Finding) (err error) {
		plan.Glue, err = c.Glue(ctx)
		return err
	})
	if plan.Glue != nil || !glue.OK {
		findings = append(findings, glue)
	}
	if named, err := c.CheckReaders(); named {
		findings = append(findings, runCheck(ctx, "the dbt manifests", func(context.Context, *Finding) error { return err }))
	}
	var destinations []*destination
	for _, p := range plan.Pipelines {
		target, scope := c.Destination(p.Name)
		if authenticated && registry.OK && glue.OK {
			check := func(ctx context.Context, f *Finding) error { return checkRecords(ctx, f, plan, p, &scope) }
			findings = append(findings, runCheck(ctx, "the records of pipeline "+p.Name, check))
		}
		i := slices.IndexFunc(destinations, func(d *destination) bool { return d.target == target })
		if i < 0 {
			i, destinations = len(destinations), append(destinations, &destination{target: target})
		}
		destinations[i].add(p.Name, scope)
	}
	for _, d := range destinations {
		check := func(ctx context.Context, f *Finding) error { return d.check(ctx, f, use) }
		findings = append(findings, runCheck(ctx, "the target "+d.target.String(), check))
	}
	return findings
}

// checkRecords decodes a sample of a pipeline's records, and adds the tables that they name to the scope.
func checkRecords(ctx context.Context, f *Finding, plan consumer.Config, p consumer.Pipeline, scope *sinks.Scope) error {
	sample, err := consumer.SampleOf(ctx, plan, p)
	scope.Tables = append(scope.Tables, sample.Tables...)
	if err == nil {
		f.note("records tried: %d; tables that they name: %d", sample.Records, len(sample.Tables))
	}
	if sample.Bad > 0 {
		f.note("%d of them would be dead letters; the first because %s", sample.Bad, sample.Fault)
	}
	return err
}

func (d *destination) add(pipeline string, scope sinks.Scope) {
	d.pipelines = append(d.pipelines, pipeline)
	d.scope = sinks.Scope{
		Tables: append(d.scope.Tables, scope.Tables...), Open: append(d.scope.Open, scope.Open...),
		AnySchema: d.scope.AnySchema || scope.AnySchema, Evolves: d.scope.Evolves || scope.Evolves,
		RebuildsViews: d.scope.RebuildsViews || scope.RebuildsViews,
	}
}

// check finds the privileges that the target lacks. It reports a failure to read the state only if no missing privilege
// explains it.
func (d *destination) check(ctx context.Context, f *Finding, use targets.Use) (err error) {
	readErr := d.readTarget(ctx, f, use)
	f.Lacks, err = d.target.Lacks(ctx, d.scope)
	if slices.ContainsFunc(f.Lacks, func(l sinks.Lack) bool { return !l.Optional }) {
		return err
	}
	return cmp.Or(readErr, err)
}

// readTarget adds the tables that have been loaded to the scope, and notes the bill of a target that has one.
func (d *destination) readTarget(ctx context.Context, f *Finding, use targets.Use) error {
	sink, err := d.target.Open(ctx, use)
	if err != nil {
		return errors.Unwrap(err) // The finding already names the target.
	}
	for _, pipeline := range d.pipelines {
		tables, failure := consumer.LoadedTables(ctx, pipeline, sink)
		d.scope.Tables, err = append(d.scope.Tables, tables...), cmp.Or(err, failure)
	}
	if estimator, billed := sink.(billing.Estimator); billed {
		notes, failure := estimator.Estimate(ctx, d.scope.Tables)
		f.Notes, err = append(f.Notes, notes...), cmp.Or(err, failure)
	}
	return errors.Join(err, sink.Close())
}
