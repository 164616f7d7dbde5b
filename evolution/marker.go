package evolution

import (
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/schema"
)

const markerPrefix = ReservedPrefix + "has_nc__"

// Marker is a boolean column that says which of a column and its generated column has a row's latest value. A merge
// leaves the other as it is, so without it a NULL that replaced a value could not be told from a row that nothing has
// touched.
type Marker struct {
	Column string
	// Of is the index of the source's column. A row that leaves that unchanged leaves the marker unchanged too.
	Of int
	// Generated is the value for the rows of this plan.
	Generated bool
}

// planMarker adds a marker together with a generated column, has the field's rows write any that is in use, and
// returns its name. A marker that began later than its generated column would mislead, so none is added then.
func (p *planner) planMarker(f *field, before *Accepted, generated string) (name string) {
	exists := func(column string) bool { return schema.Find(p.Target.Columns, column) >= 0 }
	adding := slices.IndexFunc(p.Changes, func(c Change) bool {
		return c.Type == AddGeneratedColumn && c.Wanted.Name == generated && !c.Breaking
	})
	switch {
	case adding >= 0 && p.WantsMarkers && !p.Older:
		name = p.addMarker(f, &p.Changes[adding])
	case before != nil && exists(before.Marker) && exists(p.generatedName(f)):
		name = before.Marker
	}
	if name != "" {
		p.Markers = append(p.Markers, Marker{Column: name, Of: len(p.Mapping), Generated: generated != ""})
	}
	return name
}

// addMarker adds a marker's DDL to that of its generated column. It takes a new name if an earlier one was left behind.
func (p *planner) addMarker(f *field, generating *Change) (name string) {
	wanted := p.Dialect.Store(schema.Column{Name: markerPrefix + f.target.Name, Type: schema.Type{Kind: schema.Bool}, Nullable: true})
	wanted.Name = p.storedName(wanted.Name)
	for n := 2; schema.Find(p.After.Columns, wanted.Name) >= 0; n++ {
		wanted.Name = p.storedName(fmt.Sprintf("%s%s__%d", markerPrefix, f.target.Name, n))
	}
	c := Change{Type: AddColumn, Column: wanted.Name, Source: &wanted, Wanted: &wanted}
	if !p.render(&c) {
		return ""
	}
	generating.DDL = append(generating.DDL, c.DDL...)
	return wanted.Name
}

func (p *planner) generatedName(f *field) string {
	return p.storedName(p.Policy.NewColumnPrefix + f.target.Name)
}
