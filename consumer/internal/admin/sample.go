package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/schema"
)

const (
	sampleTimeout = 10 * time.Second
	// sampleRecords is how many records are tried at each end of a partition.
	sampleRecords = 200
)

// Sample is what the first and the last records of a pipeline's partitions show.
type Sample struct {
	Records, Bad int
	Fault        string        // of the first bad record
	Tables       []schema.Name // as they are configured
}

// SampleOf decodes and routes some of a pipeline's records.
func SampleOf(ctx context.Context, config session.Config, p session.Pipeline) (Sample, error) {
	sampler := &sampler{pipeline: p, decoder: session.NewDecoder(config, p)}
	err := session.With(ctx, config, session.Command, func(s *session.Session) error {
		topics, err := s.ExistingTopics(ctx, p)
		if err != nil {
			return err
		}
		sampler.session = s
		sampler.fetcher, err = s.Cluster.NewFetcher()
		if err != nil {
			return err
		}
		defer sampler.fetcher.Close()
		return sampler.sampleTopics(ctx, slices.Sorted(maps.Keys(topics)))
	})
	return sampler.Sample, err
}

type sampler struct {
	Sample
	session  *session.Session
	pipeline session.Pipeline
	fetcher  *source.Fetcher
	decoder  *decode.Decoder
	// hasRecords says that the topics have offsets to read, and tried that one of their records has been tried.
	hasRecords, tried bool
}

// sampleTopics stops at sampleTimeout. That is an error only if there are records and none could be tried.
func (s *sampler) sampleTopics(ctx context.Context, topics []string) error {
	bounded, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	for _, topic := range topics {
		err := s.sampleTopic(bounded, topic)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case bounded.Err() != nil && s.hasRecords && !s.tried:
			return fmt.Errorf("no record of %s could be tried within %s: Kafka or the schema registry does not answer", topic, sampleTimeout)
		case bounded.Err() != nil:
			return nil
		case err != nil:
			return err
		}
	}
	return nil
}

func (s *sampler) sampleTopic(ctx context.Context, topic string) error {
	stream := s.decoder.Stream(topic)
	visit := func(r decode.Record) (int64, error) {
		err := s.try(ctx, stream, r)
		s.tried = s.tried || err == nil
		return r.Offset + 1, err
	}
	partitions, err := s.session.Cluster.Ranges(ctx, topic)
	for _, whole := range partitions {
		s.hasRecords = s.hasRecords || whole.From < whole.To
		head, tail := whole, whole
		head.To = min(whole.From+sampleRecords, whole.To)
		tail.From = max(whole.To-sampleRecords, head.To)
		err = cmp.Or(err, s.fetcher.Scan(ctx, tail, visit), s.fetcher.Scan(ctx, head, visit))
	}
	return err
}

// try counts one record. For each new table it also asks the registry what loading would, without changing it.
func (s *sampler) try(ctx context.Context, stream *decode.Stream, r decode.Record) error {
	e := &decode.Event{Record: r}
	if err := stream.Decode(ctx, e); err != nil || e.Op == decode.PassOver || e.Op == decode.Tombstone {
		return err
	}
	s.Records++
	table, _, err := routing.Route(s.pipeline.Router, e)
	switch {
	case errors.Is(err, routing.ErrPassOver):
	case e.Fault != "":
		s.Bad, s.Fault = s.Bad+1, cmp.Or(s.Fault, e.Fault)
	case err != nil:
		s.Bad, s.Fault = s.Bad+1, cmp.Or(s.Fault, err.Error())
	case !slices.Contains(s.Tables, table):
		s.Tables = append(s.Tables, table)
		if registry := s.session.Registry; registry != nil && e.Op == decode.Extract {
			_, err := registry.Latest(ctx, s.session.Subject(e.Topic, e.Source))
			return err
		}
	}
	return nil
}
