package gate

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/schema"
)

const maxCachedMappings = 64

// mappingSet has the mappings of the schemas that a table is ready for, so that their events need no planning.
// It can be out of date without harm: every load checks, under the table's lock, that the table is still as seen.
// A replica's dropped column leaves the table as it is, so that rewrites every lane instead: see confirmMappings.
type mappingSet struct {
	// seen is the table that the mappings were made for.
	seen plan.Cached
	// bySchema is never changed in place, because gates share it.
	bySchema map[routing.SchemaKey]*plan.Mapping
	// generation rises with each set that a table's gates publish. It is 0 for one that has not been published.
	generation int64
}

// sharedMappings has the latest set that any of a table's gates has made. There is one for each topic, because the
// options that a mapping follows may depend on the topic.
type sharedMappings struct {
	mu          sync.Mutex
	byTopic     map[string]mappingSet
	generations int64
}

// ForgetPlans has the gates of some topics plan each schema again. That is needed when a partition starts, since the
// configuration or the stored state may have changed.
func (w *Writer) ForgetPlans(topics map[string]bool) {
	w.mappings.mu.Lock()
	defer w.mappings.mu.Unlock()
	maps.DeleteFunc(w.mappings.byTopic, func(topic string, _ mappingSet) bool { return topics[topic] })
}

// mappingCache is the set that one gate works with. It changes only when that gate changes it, so the mappings of a
// batch and the table that they were made for always belong together.
type mappingCache struct {
	mappingSet
	shared *sharedMappings
	topic  string
	// confirmed says that the gate has compared its mappings with the stored history since anybody else wrote its lane.
	confirmed bool
}

func (c *mappingCache) table() schema.Table { return c.seen.Table }

// cachedTable returns what the planner may plan a safe change against, or nil.
func (c *mappingCache) cachedTable() *plan.Cached {
	if c.bySchema == nil {
		return nil
	}
	return &c.seen
}

// get returns the mapping of a readable event's schema, or nil if there is none that is right for the event.
func (c *mappingCache) get(e *routing.Event) *plan.Mapping {
	if m := c.bySchema[e.SchemaKey()]; m != nil && m.Covers(e) {
		return m
	}
	return nil
}

// put adds the mapping of a decision that needs no more DDL.
func (c *mappingCache) put(d *plan.Decision, m *plan.Mapping) {
	next := map[routing.SchemaKey]*plan.Mapping{}
	if len(c.bySchema) < maxCachedMappings && d.Table().Equal(c.seen.Table) {
		maps.Copy(next, c.bySchema)
		maps.DeleteFunc(next, func(_ routing.SchemaKey, other *plan.Mapping) bool { return m.Outdates(other) })
	}
	next[d.Event.SchemaKey()] = m
	c.bySchema, c.seen = next, plan.Cached{Table: d.Table(), RecordVersion: d.Record.Version}
}

// forgetOutdatedBy removes the mappings that a newly accepted schema makes wrong. After an ExtractResult's, a schema
// that came before counts as the newer one if it comes again. After any, a tombstone may have a key to delete by.
func (c *mappingCache) forgetOutdatedBy(e *routing.Event) {
	c.bySchema = maps.Clone(c.bySchema)
	maps.DeleteFunc(c.bySchema, func(_ routing.SchemaKey, m *plan.Mapping) bool { return !e.OneRow() || m.NoOp })
}

// adopt takes the set that the table's gates share.
func (c *mappingCache) adopt() {
	c.shared.mu.Lock()
	defer c.shared.mu.Unlock()
	c.mappingSet = c.shared.byTopic[c.topic]
}

// publish gives the gate's set to the table's other gates.
func (c *mappingCache) publish() {
	s := c.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byTopic == nil {
		s.byTopic = map[string]mappingSet{}
	}
	s.generations++
	c.generation = s.generations
	s.byTopic[c.topic] = c.mappingSet
}

// invalidate empties the gate's set, and the shared one unless another gate has made that since.
func (c *mappingCache) invalidate() {
	c.shared.mu.Lock()
	defer c.shared.mu.Unlock()
	if c.generation == 0 || c.shared.byTopic[c.topic].generation == c.generation {
		delete(c.shared.byTopic, c.topic)
	}
	c.bySchema = nil
}

// reset is like invalidate, and notes the table as it has just been seen.
func (c *mappingCache) reset(table schema.Table) {
	c.invalidate()
	c.seen.Table = table
}

// confirmMappings drops the cached mappings if another instance has outdated any. That instance has rewritten the
// table's lanes, so it is enough to look when the gate begins, and when it finds its lane rewritten.
func (g *Gate) confirmMappings(ctx context.Context) error {
	if g.mappings.confirmed {
		return nil
	}
	if g.sharesMappings() {
		g.mappings.adopt()
	}
	hold, err := g.planner.StillHold(ctx, slices.Collect(maps.Values(g.mappings.bySchema)))
	if err == nil && !hold {
		g.mappings.invalidate()
	}
	g.mappings.confirmed = err == nil
	return err
}
