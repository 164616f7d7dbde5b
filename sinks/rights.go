package sinks

import (
	"slices"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// Scope is what pipelines will do in a target, as far as can be known before they run.
type Scope struct {
	Tables []schema.Name
	// Open has the schemas in which events name more tables, each with what their names start with.
	Open []schema.Name
	// AnySchema says that events name schemas too.
	AnySchema bool
	// Evolves says that tables are made and altered.
	Evolves bool
}

// Area is a Scope's part in one schema.
type Area struct {
	Schema string
	Tables []schema.Name
	Open   bool
}

// Areas has the names that the target would use.
func (s Scope) Areas(d evolution.Dialect) (all []*Area) {
	areaOf := func(name schema.Name) *Area {
		i := slices.IndexFunc(all, func(a *Area) bool { return a.Schema == name.Schema })
		if i < 0 {
			i, all = len(all), append(all, &Area{Schema: name.Schema})
		}
		return all[i]
	}
	for _, open := range s.Open {
		areaOf(d.TableName(schema.Name{Schema: open.Schema, Table: "t"})).Open = true
	}
	for _, table := range s.Tables {
		table = evolution.TableFor(d, table)
		if a := areaOf(table); !slices.Contains(a.Tables, table) {
			a.Tables = append(a.Tables, table)
		}
	}
	return all
}

// Lack is something that the user cannot do, and that a Scope needs.
type Lack struct {
	// To completes "cannot …".
	To string `json:"to"`
	// Fix is what an administrator can run, or "".
	Fix string `json:"fix"`
	// Optional says that loading works without it.
	Optional bool `json:"optional"`
}
