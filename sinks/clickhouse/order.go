package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/rows"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

var orderSQL = rows.OrderSQL{Substring: "substring", Concat: "concat(%s, %s)"}

// positionIndex lets a load skip the parts of a table whose rows are all older than its own.
var positionIndex = "driftgate_position " + indexed(position.Column) + " TYPE minmax GRANULARITY 1"

// indexed returns a position column as its index has it. There NULL would count as later than all, and the server does
// not use an index of ifNull. What a NULL becomes here is unspecified, though in practice "", so it must not matter.
func indexed(column string) string { return "assumeNotNull(" + quote(column) + ")" }

// positionOrNull returns a position as rows.OrderSQL takes it. A user's column need not be Nullable.
func positionOrNull(value string) string { return "nullIf(" + value + ", '')" }

// findContest decides whether the part's positions must be compared with the stored ones. Nearly always a key stays in
// one partition, where the later change wins, and the part can be inserted as if it had no positions.
func (s *stage) findContest(ctx context.Context, steps []rows.Step) error {
	s.contested = false
	if s.load.Position == "" || len(s.load.Key) == 0 || len(steps) == 0 {
		return nil
	}
	if !slices.ContainsFunc(steps, s.ignoresStored) {
		s.recent.keys = nil // They would lack this part's.
		return nil
	}
	all, _ := rows.Numbered(steps)
	var since string
	if s.load.NoResync {
		positions := s.part.Vector(s.load.Position)
		since = string(positions.Bytes(slices.MinFunc(all, positions.Compare)))
	}
	s.dependsOnTarget = s.dependsOnTarget || !s.replacesTable()
	columns := append(slices.Clone(s.load.Key), s.load.Position)
	rivals := s.rivalsSQL(columns, since)
	stayed, err := s.keysHaveStayed(ctx, rivals, since, all)
	s.contested = slices.ContainsFunc(steps, func(step rows.Step) bool { return step.Loses }) ||
		(!stayed && s.keyHasSeveralStreams(steps))
	if err != nil || stayed || s.contested || len(rivals) == 0 {
		return err
	}
	query := s.contestSQL(rivals, columns)
	err = s.withRows(ctx, columns, all, func(ctx context.Context) error {
		found, err := s.server.hasRow(ctx, query)
		s.contested = s.contested || found
		return err
	})
	if err != nil {
		return err
	}
	return s.part.Refusal()
}

// keysHaveStayed adds changes to the recent keys. It reports whether those show that none of the changes shares its key
// with a change of another stream after since.
func (s *stage) keysHaveStayed(ctx context.Context, rivals []string, since string, changes []int) (bool, error) {
	keys := s.keyVectors()
	if !s.recent.keys.fits(keys) {
		s.recent.keys = nil
		if !s.load.NoResync || len(rivals) == 0 {
			return false, nil
		}
		var latest string
		query := "SELECT toString(max(" + indexed(s.load.Position) + ")) FROM (" + strings.Join(rivals, " UNION ALL ") + ")"
		if err := s.server.each(ctx, query, nil, &latest); err != nil {
			return false, err
		}
		s.recent.keys = newRecentKeys(max(since, latest), keys)
	}
	moved := s.recent.keys.add(keys, s.part.Vector(s.load.Position), changes)
	return s.load.NoResync && !moved && since >= s.recent.keys.floor, nil
}

func (s *stage) keyVectors() []*schema.Vector {
	keys := make([]*schema.Vector, len(s.load.Key))
	for i, name := range s.load.Key {
		keys[i] = s.part.Vector(name)
	}
	return keys
}

// keyHasSeveralStreams reports whether the steps have one key from two streams.
func (s *stage) keyHasSeveralStreams(steps []rows.Step) bool {
	if len(steps) < 2 {
		return false
	}
	keys := s.keyVectors()
	// No key comes twice in a step, so those of the last and largest need only be looked up.
	steps = slices.SortedFunc(slices.Values(steps), func(a, b rows.Step) int { return len(a.Rows) - len(b.Rows) })
	positions, streams := s.part.Vector(s.load.Position), map[string]string{}
	var key []byte
	for n, step := range steps {
		for _, row := range step.Rows {
			key = key[:0]
			for _, v := range keys {
				key = v.AppendKey(key, row)
			}
			stream := position.StreamOf(positions.Bytes(row))
			other, seen := streams[string(key)]
			if seen && other != string(stream) {
				return true
			}
			if !seen && n < len(steps)-1 {
				streams[string(key)] = string(stream)
			}
		}
	}
	return false
}

// rivalsSQL returns the queries for the rows with a position after since, in the target and in the stage. They read
// without FINAL, since a row that has been replaced can only cause a needless comparison.
func (s *stage) rivalsSQL(columns []string, since string) (queries []string) {
	from := func(source schema.Name) string {
		return fmt.Sprintf("SELECT %s FROM %s WHERE %s > %s",
			quoteAll(columns), quoteTable(source), indexed(s.load.Position), text(since))
	}
	if !s.replacesTable() {
		queries = append(queries, from(s.target.Name))
	}
	if s.sequence > 0 {
		queries = append(queries, from(s.name))
	}
	return queries
}

// contestSQL selects a row for each of the rivals that would make a difference to a sent row or to its position.
func (s *stage) contestSQL(rivals, columns []string) string {
	change, stored := s.sentValue(s.load.Position), keptValue(s.load.Position)
	matters := orderSQL.Won(change, stored) + " != " + change
	if s.load.NoResync {
		matters = "NOT " + orderSQL.Wins(change, stored)
	}
	withSentKey := sqltext.Each(rivals, " UNION ALL ", func(query string) string { return query + " AND " + s.hasSentKey() })
	return "SELECT 1 FROM " + s.sentSQL(columns) + " INNER JOIN (" + withSentKey + ") AS " + kept +
		" ON " + s.sameKey() + " WHERE " + matters
}

// winsAlias names the condition that a sent row takes the place of the kept one.
const winsAlias = "driftgate_wins"

// orderedUpdateSQL is the start of the statement that applies a step with positions to the keys that have a row. value
// gives a column's value if the sent row wins. One that loses changes only the kept row's position.
func (s *stage) orderedUpdateSQL(step rows.Step, written []string, value func(string) string) string {
	change, stored := s.sentValue(s.load.Position), positionOrNull(keptValue(s.load.Position))
	wins := orderSQL.Wins(change, stored)
	switch {
	case step.Loses:
		wins = "false"
	case s.load.Version != "":
		ours, theirs := s.versions()
		wins = fmt.Sprintf("if(ifNull(%s != %s, false), %[1]s > %[2]s, %s)", ours, theirs, wins)
	}
	values := sqltext.Each(written, ", ", func(name string) string {
		switch {
		case name == s.load.Position:
			return fmt.Sprintf("if(%s, %s, %s)", winsAlias, orderSQL.Won(change, stored), orderSQL.Lost(change, stored))
		case step.Loses, value(name) == keptValue(name):
			return keptValue(name)
		}
		return fmt.Sprintf("if(%s, %s, %s)", winsAlias, value(name), keptValue(name))
	})
	return fmt.Sprintf("%sWITH ifNull(%s, false) AS %s SELECT %s, %d, %t AND %[3]s FROM ",
		s.insertInto(written), wins, winsAlias, values, s.sequence, s.removes(step))
}
