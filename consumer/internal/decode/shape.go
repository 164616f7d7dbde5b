package decode

import (
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// The ways to land a timestamp with an offset, besides as the instant alone.
const (
	PreserveOffset = "preserve_offset"
	FixedTimezone  = "fixed_timezone"
	PreserveText   = "preserve_text"
)

// The ways to treat a delete, besides removing the row.
const (
	SoftDeletes   = "soft"
	IgnoreDeletes = "ignore"
)

// Shaping is what the configuration does to a schema.
type Shaping struct {
	// Excluded reports whether a column does not exist for us. It is nil if all do.
	Excluded func(column string) bool
	Types    map[string]string // type names that override the source's
	Offsets  string
	Zone     *time.Location // for FixedTimezone
	Metadata bool
	Deletes  string
	Version  string // the column that orders a key's rows, if any
}

// Shape is a Schema as it loads. A batch has a vector for each of Columns, then for each of Managed.
type Shape struct {
	Columns []schema.Column
	Managed []schema.Column
	Key     []string
	// OnDelete indexes the vectors that a soft delete writes.
	OnDelete []int

	Shaping
	schema  *Schema
	inputs  []input
	slots   []int          // for each of the schema's columns, its index in Columns, or excluded
	byName  map[string]int // the same, by name
	derived []func(*Builder, time.Time) *schema.Vector
}

const excluded = -1

// input is how one column's cells are read.
type input struct {
	declared schema.Type
	keyed    bool
	version  bool
}

// Shape applies shaping. Rows are matched by key, if there is one.
func (s *Schema) Shape(shaping Shaping, key []string) *Shape {
	shape := &Shape{Shaping: shaping, schema: s, Key: key, byName: map[string]int{}}
	for _, c := range s.Columns {
		slot := excluded
		if !shaping.excludes(c.Name) {
			slot = len(shape.Columns)
			shape.add(c)
		}
		shape.slots, shape.byName[c.Name] = append(shape.slots, slot), slot
	}
	for _, name := range key {
		if i := schema.Find(shape.Columns, name); i >= 0 {
			shape.inputs[i].keyed = true
		}
	}
	if i := schema.Find(shape.Columns, shaping.Version); i >= 0 && len(key) > 0 {
		shape.inputs[i].version = true
	}
	for i := range shape.Columns {
		shape.land(i)
	}
	shape.addCompanions()
	shape.addStamps()
	return shape
}

func (s Shaping) excludes(column string) bool { return s.Excluded != nil && s.Excluded(column) }

func (s *Shape) add(c schema.Column) {
	for name, typeName := range s.Types {
		if _, exact := s.Types[c.Name]; name == c.Name || (!exact && strings.EqualFold(name, c.Name)) {
			c.Type, c.TypeName = s.schema.system.Type(typeName), typeName
		}
	}
	s.Columns, s.inputs = append(s.Columns, c), append(s.inputs, input{declared: c.Type})
}

// land gives a timestamp with an offset the type that the mode asks for. One that matches or orders
// rows stays an instant: as text it would sort wrongly, and a wall clock repeats an hour each year.
func (s *Shape) land(i int) {
	switch c := &s.Columns[i]; {
	case c.Type.Kind != schema.Instant, s.inputs[i].keyed, s.inputs[i].version:
	case s.Offsets == PreserveText:
		c.Type = schema.Type{Kind: schema.Text}
	case s.Offsets == FixedTimezone:
		if v := c.DefaultValue(); v != nil {
			c.Default = slices.Concat([]byte(`"`), v.WallClock(s.Zone).Format(nil, 0), []byte(`"`))
		}
		c.Type = schema.Type{Kind: schema.Timestamp, Precision: c.Type.Precision}
	}
}

func (s *Shape) manage(name string, t schema.Type, derive func(*Builder, time.Time) *schema.Vector) {
	s.Managed = append(s.Managed, schema.Column{Name: name, Type: t, TypeName: t.String(), Nullable: true})
	s.derived = append(s.derived, derive)
}

func (s *Shape) addCompanions() {
	for i, c := range s.Columns {
		name := evolution.OffsetPrefix + c.Name
		// A source that sends the companion itself knows the offset better than its UTC text does.
		if s.Offsets == PreserveOffset && c.Type.Kind == schema.Instant && schema.Find(s.Columns, name) < 0 {
			s.manage(name, schema.Type{Kind: schema.Int, Bits: 16}, func(b *Builder, _ time.Time) *schema.Vector {
				return b.batch.Vectors[i].Offsets()
			})
		}
	}
}

// slotOf finds an object's key, exactly or else in any letter case.
func (s *Shape) slotOf(name []byte) (slot int, ok bool) {
	if slot, ok = s.byName[string(name)]; ok {
		return slot, true
	}
	if i := schema.Find(s.schema.Columns, string(name)); i >= 0 {
		return s.slots[i], true
	}
	return excluded, s.excludes(string(name))
}
