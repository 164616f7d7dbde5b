package config

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/driftgate/driftgate/internal/kafkaauth"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/internal/targets"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/sinks"
)

// Kafka returns the consumer's configuration without pipelines or a registry. It opens no connection.
func (c *Config) Kafka(log *slog.Logger) consumer.Config {
	return consumer.Config{
		Kafka: c.cluster.Options(), Reach: c.cluster.Reach, Group: c.group,
		ReportsTopic: c.reports, DeadLettersTopic: c.deadLetters,
		Subject: c.subjectOf, Register: c.register, TargetTimeout: c.targetTimeout, Log: log,
		DeadLetterIDs: c.registry.deadLetterIDs, Lineage: c.lineage, Narrowed: c.narrowed,
	}
}

// Unconnected is like Kafka, but includes the pipelines, without their sinks.
func (c *Config) Unconnected(log *slog.Logger) consumer.Config {
	unconnected := c.Kafka(log)
	for _, p := range c.pipelines {
		unconnected.Pipelines = append(unconnected.Pipelines, p.Pipeline)
	}
	return unconnected
}

// Needs says whether a command writes to the targets, reads schemas from the registry, and asks who reads a column.
type Needs struct{ Writes, Registry, Readers bool }

// With opens each target once, calls use with the connected configuration, and closes the targets.
func (c *Config) With(ctx context.Context, log *slog.Logger, needs Needs, use func(consumer.Config) error) (err error) {
	if len(c.pipelines) == 0 {
		return errors.New("there is no pipeline: give --config FILE, or --topic and --target")
	}
	if err := c.requireRegistry(); err != nil {
		return err
	}
	if needs.Readers {
		if _, err := c.CheckReaders(); err != nil {
			return err
		}
	}
	framed := c.reportsFormat == "json_schema"
	connected := c.Kafka(log)
	if c.registry.URL != "" && (needs.Registry || (framed && needs.Writes)) {
		connected.Registry, err = registry.Open(ctx, c.registry.Options)
		if err != nil {
			return err
		}
	}
	if needs.Registry {
		connected.Glue, err = c.Glue(ctx)
		if err != nil {
			return err
		}
	}
	if framed {
		connected.ReportsRegistry = connected.Registry
	}
	open := map[string]sinks.Sink{}
	defer func() {
		for _, sink := range open {
			err = errors.Join(err, sink.Close())
		}
	}()
	for _, p := range c.pipelines {
		if open[p.target.ID()] == nil {
			access := targets.Use{ReadOnly: !needs.Writes, Registry: connected.Registry, Register: c.register}
			sink, err := p.target.Open(ctx, access)
			if err != nil {
				return fmt.Errorf("pipeline %s: %w", p.Name, err)
			}
			open[p.target.ID()] = sink
		}
		if p.target.Dialect().Name() == "kafka" {
			p.ownsTopic = func(name string) bool {
				return strings.EqualFold(name, c.reports) || strings.EqualFold(name, c.deadLetters)
			}
		}
		pipeline := p.Pipeline
		pipeline.Sink = open[p.target.ID()]
		connected.Pipelines = append(connected.Pipelines, pipeline)
	}
	return use(connected)
}

// Cluster returns the Kafka cluster that the pipelines read.
func (c *Config) Cluster() *kafkaauth.Kafka { return c.cluster }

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

// Registry connects to the schema registry. It returns nil if none is configured. registers says whether driftgate will
// add schemas to it.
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
