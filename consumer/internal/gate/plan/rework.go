package plan

import (
	"maps"
	"slices"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// A rework is the answer of `approve --as rename` and `--as convert`: it changes the table so that the held schema fits.
// Each of its steps is a commit of its own, and the table shows which are done. The schema is then planned as under
// `--as apply`.

// renamer is a dialect that can rename a column.
type renamer interface {
	// RenameColumn returns the DDL, or else says why there is none.
	RenameColumn(table schema.Table, column schema.Column, name string) (ddl []evolution.Statement, obstacle string)
}

// Step is what a rework still has to do to a table. The renames come first.
type Step struct {
	Renames []state.Rename
	// Alteration makes the Renames.
	Alteration sinks.Alteration
	// Conversion is nil if there is none to make. It is for the table as the Renames leave it.
	Conversion *retype.Conversion
}

// Done reports whether nothing is left to do.
func (s Step) Done() bool { return len(s.Renames) == 0 && s.Conversion == nil }

// NextStep returns what is left of a rework, or else says why the table does not lend itself to it.
func NextStep(dialect evolution.Dialect, table schema.Table, r state.Rework) (s Step, obstacle string) {
	s.Alteration = sinks.Alteration{Seen: table, After: table}
	for _, pair := range r.Renames {
		if obstacle := s.addRename(dialect, pair); obstacle != "" {
			return s, obstacle
		}
	}
	c := retype.Conversion{Seen: s.Alteration.After}
	if len(r.Retypes) > 0 && !retype.Supported(dialect) {
		return s, retype.Obstacle(dialect, c)
	}
	for _, wanted := range r.Retypes {
		from, exists := c.Seen.Column(wanted.Column)
		switch {
		case exists && from.Type.Same(wanted.Type):
			continue
		case !exists || from.TypeName != wanted.From:
			return s, "column '" + wanted.Column + "' has been changed by hand since the hold began"
		}
		column := retype.Column{From: from, To: Retyped(from, wanted.Type, wanted.To), Using: r.Using}
		if wanted.NeedsZone {
			column.Zone = r.Timezone
		}
		c.Columns = append(c.Columns, column)
	}
	if len(r.Key) > 0 && !c.Seen.UniqueOn(r.Key) {
		c.Key, c.FormerKey = r.Key, r.FormerKey
	}
	if len(c.Columns)+len(c.Key) == 0 {
		return s, ""
	}
	s.Conversion = &c
	return s, retype.Obstacle(dialect, c)
}

// Retyped returns a column as a conversion leaves it.
func Retyped(from schema.Column, t schema.Type, typeName string) schema.Column {
	return schema.Column{Name: from.Name, Type: t, TypeName: typeName, Nullable: from.Nullable, InKey: from.InKey, Views: from.Views}
}

func (s *Step) addRename(dialect evolution.Dialect, pair state.Rename) (obstacle string) {
	table := &s.Alteration.After
	column, hasOld := table.Column(pair.Old)
	_, hasNew := table.Column(pair.New)
	renaming, can := dialect.(renamer)
	switch {
	case !can:
		return dialect.Name() + " cannot rename a column"
	case hasNew && !hasOld:
		return ""
	case hasNew || !hasOld:
		return "column '" + pair.Old + "' or '" + pair.New + "' has been changed by hand since the hold began"
	}
	ddl, obstacle := renaming.RenameColumn(*table, column, pair.New)
	if obstacle != "" {
		return "column '" + pair.Old + "' cannot be renamed: " + obstacle
	}
	table.Columns = slices.Clone(table.Columns)
	table.Columns[schema.Find(table.Columns, pair.Old)].Name = pair.New
	table.PrimaryKey, table.Unique = renamedIn(table.PrimaryKey, pair), slices.Clone(table.Unique)
	for i, set := range table.Unique {
		table.Unique[i] = renamedIn(set, pair)
	}
	s.Renames, s.Alteration.DDL = append(s.Renames, pair), append(s.Alteration.DDL, ddl...)
	return ""
}

func renamedIn(names []string, pair state.Rename) []string {
	names = slices.Clone(names)
	if i := slices.Index(names, pair.Old); i >= 0 {
		names[i] = pair.New
	}
	return names
}

// editHistories returns a table's record with each of its sources' histories edited.
func editHistories(table state.Table, edit func(*evolution.History)) state.Table {
	table.Feeders = slices.Clone(table.Feeders)
	for i := range table.Feeders {
		h := &table.Feeders[i].History
		h.Columns = slices.Clone(h.Columns)
		edit(h)
	}
	return table
}

// Renamed returns a table's record as it must be stored with some renames.
func Renamed(table state.Table, renames []state.Rename) state.Table {
	return editHistories(table, func(h *evolution.History) { followRenames(h, renames) })
}

func followRenames(h *evolution.History, renames []state.Rename) {
	for _, pair := range renames {
		h.Key = renamedIn(h.Key, pair)
		for i, accepted := range h.Columns {
			if accepted.Target == pair.Old {
				h.Columns[i].Target = pair.New
			}
		}
	}
}

// Converted returns a table's record as it must be stored with a conversion.
func Converted(table state.Table, c retype.Conversion) state.Table {
	return editHistories(table, func(h *evolution.History) {
		for _, column := range c.Columns {
			i := slices.IndexFunc(h.Columns, func(a evolution.Accepted) bool { return a.Target == column.From.Name })
			if i < 0 {
				continue
			}
			accepted := &h.Columns[i]
			accepted.Generated, accepted.Marker, accepted.ConvertedFrom = "", "", nil
			if column.Using == "" && column.Zone == "" {
				accepted.ConvertedFrom = &column.From.Type
			}
		}
	})
}

// convertedTypes returns the types as which some of an older schema's columns are read, because the table's own values
// have been converted from theirs.
func (d *Decision) convertedTypes() map[string]schema.Type {
	if !d.input.Older || d.feeder == nil {
		return nil
	}
	types := map[string]schema.Type{}
	for _, source := range d.shape.Columns {
		accepted := d.feeder.History.Named(source.Name)
		if accepted == nil || accepted.ConvertedFrom == nil || source.Type.Kind == schema.Unknown {
			continue
		}
		stored := d.input.Dialect.Store(source).Type
		if column, exists := d.Table().Column(accepted.Target); exists && accepted.ConvertedFrom.Holds(stored) && !column.Type.Accepts(stored) {
			types[source.Name] = column.Type
		}
	}
	return types
}

// reworkApproval returns the latest answer to the lane's hold if that is a rework for the decision's schema, or nil.
func (d *Decision) reworkApproval() (latest *state.Approval) {
	if d.lane.Hold == nil {
		return nil
	}
	for approvals := range maps.Values(d.lane.ApprovalsToKeep()) {
		for _, a := range approvals {
			if latest == nil || a.At.After(latest.At) {
				latest = &a
			}
		}
	}
	if latest == nil || latest.Rework == nil || latest.Rework.Schema != d.schema.Fingerprint {
		return nil
	}
	return latest
}

// underRework returns the decision under a person's rework: with its next step or, once all are done, approved.
func (d *Decision) underRework() *Decision {
	approval := d.reworkApproval()
	if approval == nil {
		return d
	}
	step, obstacle := NextStep(d.input.Dialect, d.Table(), *approval.Rework)
	switch {
	case obstacle != "": // Like any approval, it has lapsed with the plan that it was for.
	case step.Done():
		approval.As = AsApply
		d = d.approvedAs(AsApply)
		d.Approval = approval
	default:
		d.Approval, d.Step = approval, &step
	}
	return d
}
