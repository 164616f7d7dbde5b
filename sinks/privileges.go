package sinks

import (
	"slices"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// Scope is what pipelines will do in a target, as far as can be known before they run.
type Scope struct {
	Tables []schema.Name
	// Open lists the schemas in which events can name further tables. Each Table is the prefix of those names.
	Open []schema.Name
	// AnySchema says that events can also name the schema.
	AnySchema bool
	// Evolves says that tables are made and altered.
	Evolves bool
	// RebuildsViews says that the views on a column are dropped and made again when its type changes.
	RebuildsViews bool
}

// Area is the part of a Scope that lies in one schema.
type Area struct {
	Schema string
	Tables []schema.Name
	Open   bool
}

// Areas groups the scope by schema, under the names that the target would use.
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

// Lack is a privilege that a Scope needs and the user does not have.
type Lack struct {
	// To says what the user cannot do. It completes the sentence "cannot …".
	To string `json:"to"`
	// Fix is a statement with which an administrator can grant it, or "".
	Fix string `json:"fix"`
	// Optional says that loading works without it.
	Optional bool `json:"optional"`
}
