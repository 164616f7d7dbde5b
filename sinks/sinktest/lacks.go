package sinktest

import (
	"errors"
	"testing"

	"github.com/driftgate/driftgate/sinks"
)

// Ability is something that the suite asks of a target, and that not all have.
type Ability string

// Where a target lacks one of these, the suite checks that the sink refuses and changes nothing.
const (
	WidenKey        Ability = "widening a column of the key"
	WidenToInteger  Ability = "widening a decimal to an integer"
	MergeWithoutKey Ability = "merging into a table that was made without the key"
	Versions        Ability = "version_column"
	SoftDeletes     Ability = "soft deletes"
	AbsentCells     Ability = "leaving absent cells as they are"
	KnowingKeys     Ability = "telling which keys it has"
	Replacing       Ability = "replacing rows"
	Rebuilding      Ability = "recreating a table"
)

// Where a target lacks one of these, there is nothing to try.
const (
	Constraints Ability = "constraints that refuse a row"
	UniqueKeys  Ability = "enforced unique keys"
	ByHand      Ability = "changing a table by hand"
	Backfill    Ability = "giving a new column's default to the rows already there"
)

// lacks says so in the test's log.
func (target Target) lacks(t testing.TB, ability Ability) bool {
	why, lacking := target.Lacks[ability]
	if lacking {
		t.Logf("the target lacks %s: %s", ability, why)
	}
	return lacking
}

// denies reports whether the target lacks an ability, and then checks that it denies a load which needs it.
func (x *Table) denies(ability Ability, l sinks.Load, part sinks.Part) bool {
	x.t.Helper()
	if !x.lacks(x.t, ability) {
		return false
	}
	before := len(x.read("id"))
	if denied, ok := errors.AsType[*sinks.Denied](x.Load(l, nil, part)); !ok || denied.Reason == "" || len(x.read("id")) != before {
		x.t.Errorf("the target is said to lack %s, but did not deny it", ability)
	}
	return true
}
