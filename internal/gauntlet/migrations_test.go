package gauntlet

import "fmt"

// migration is one change to a source table.
type migration struct {
	name string
	// run returns false, and does nothing, if the table or the kind of database does not lend itself.
	run func(*gauntlet, *table) bool
	// safe migrations need no person on any target.
	safe bool
	// unseen migrations leave no trace in the topic. The manual lists them, and says to resync.
	unseen bool
}

var (
	addRequiredWithDefault = &migration{name: "add a NOT NULL column with a default", safe: true,
		run: add(column{kind: word, required: true}, "DEFAULT 'basic'", "DEFAULT 'basic'")}
	addNullableWithDefault = &migration{name: "add a nullable column with a default", safe: true,
		run: add(column{kind: integer}, "DEFAULT 5", "DEFAULT 5")}
	addWithoutKey      = &migration{name: "add a column to a table without a key", run: addNullableWithDefault.run}
	addWithTimeDefault = &migration{name: "add a column that defaults to the time",
		run: add(column{kind: localTime}, "DEFAULT now()", "DEFAULT now(6)")}
	addWithTextFunction = &migration{name: "add a column that defaults to a text function",
		run: add(column{kind: word, required: true}, "DEFAULT md5(random()::text)", "DEFAULT (upper('x'))")}
	addFilledBySource = &migration{name: "add a NOT NULL column that the source fills",
		run: add(column{kind: bigint, required: true}, "DEFAULT 1 + 2", "")}
	addAndBackfill  = &migration{name: "add a column and backfill it", safe: true, run: backfill(false)}
	addAndRequire   = &migration{name: "add, backfill, SET NOT NULL", run: backfill(true)}
	dropColumn      = &migration{name: "drop a column", run: drop}
	addAgain        = &migration{name: "add a dropped column again", run: addDropped}
	dropAndAddAgain = &migration{name: "drop and add a column between two writes", unseen: true, run: dropAndAdd}

	renameColumn = &migration{name: "rename a column", run: rename}
	renameBack   = &migration{name: "roll a rename back", run: undoRename}

	widenKey        = &migration{name: "integer to bigint, key and reference", run: widenID}
	varcharToText   = &migration{name: "varchar(50) to text", run: retype(varchar50, text, "")}
	textToVarchar50 = &migration{name: "text to varchar(50)", run: retype(text, varchar50, "")}
	textToVarchar10 = &migration{name: "text to varchar(10), cutting values", run: retype(text, varchar10, "left(%s, 10)")}
	toInstant       = &migration{name: "timestamp to timestamptz, in New York", run: retypeInNewYork}
	toNumeric       = &migration{name: "smallint to numeric", run: retype(smallint, numeric, "")}
	toPrice         = &migration{name: "integer to numeric(5,2)", run: retype(integer, price, "")}
	toJSON          = &migration{name: "text to jsonb", run: retype(text, document, "%s::jsonb")}
	toBoolean       = &migration{name: "integer to boolean", run: retype(zeroOrOne, boolean, "%s <> 0")}

	addLabel    = &migration{name: "add an enum value", safe: true, run: addEnumValue}
	renameLabel = &migration{name: "rename an enum value", unseen: true, run: renameEnumValue}

	renameTable    = &migration{name: "rename the table", unseen: true, run: renameWhole}
	recreateTable  = &migration{name: "drop the table and create it again", unseen: true, run: recreate}
	changeKey      = &migration{name: "change the primary key", run: addShopToKey}
	truncate       = &migration{name: "truncate", run: truncateUnder(advised)}
	truncateUnsent = &migration{name: "truncate, by default not sent", unseen: true, run: truncateUnder(plain)}

	addKafkaPartitions = &migration{name: "add Kafka partitions", safe: true, run: repartition}
	// An update that lacks its large values may overtake the change that has them, which driftgate can only report.
	moveLargeValues    = &migration{name: "add Kafka partitions, under large values", run: repartition}
	moveToNewPartition = &migration{name: "move rows to a new table partition", safe: true, run: addTablePartition}
	writeToPartitions  = &migration{name: "write to partitions, by default not sent as the root", unseen: true, run: leaveRoot}
	onlyWrite          = &migration{name: "only write", safe: true, run: func(*gauntlet, *table) bool { return true }}
)

// drawable are the migrations of the random form.
var drawable = []*migration{
	addRequiredWithDefault, addNullableWithDefault, addWithTimeDefault, addWithTextFunction, addFilledBySource,
	addAndBackfill, addAndRequire, dropColumn, addAgain, dropAndAddAgain, renameColumn, renameBack,
	widenKey, varcharToText, textToVarchar50, textToVarchar10, toInstant, toNumeric, toPrice, toJSON, toBoolean,
	addLabel, renameLabel, renameTable, recreateTable, changeKey, truncate, truncateUnsent, addKafkaPartitions,
}

// mostColumns keeps a table's width steady through a long run.
const mostColumns = 14

func add(c column, postgresDefault, mysqlDefault string) func(*gauntlet, *table) bool {
	return func(_ *gauntlet, t *table) bool {
		if len(t.columns) >= mostColumns {
			return false
		}
		c.name = t.newName()
		t.addColumn(c, t.source.either(postgresDefault, mysqlDefault))
		return true
	}
}

func (t *table) addColumn(c column, clause string) {
	t.exec("ALTER TABLE {table} ADD COLUMN %s %s", t.definition(c), clause)
	t.columns = append(t.columns, c)
}

func backfill(thenRequire bool) func(*gauntlet, *table) bool {
	kinds := []*kind{smallint, integer, zeroOrOne, varchar50, text, localTime}
	return func(g *gauntlet, t *table) bool {
		if !add(column{kind: kinds[t.random.IntN(len(kinds))]}, "", "")(g, t) {
			return false
		}
		c := &t.columns[len(t.columns)-1]
		t.writeMany(5)
		t.exec("UPDATE {table} SET %s = %s", c.name, c.kind.value(t.random))
		if thenRequire {
			c.required = true
			t.exec("ALTER TABLE {table} %s", t.source.either("ALTER "+c.name+" SET NOT NULL", "MODIFY "+t.definition(*c)))
		}
		return true
	}
}

// ordinary columns may be dropped and renamed. The enum stays, for its own migrations.
func ordinary(c column) bool { return c.kind != mood }

func drop(_ *gauntlet, t *table) bool {
	c := t.pick(ordinary)
	if c == nil {
		return false
	}
	t.exec("ALTER TABLE {table} DROP COLUMN %s", c.name)
	t.dropped, t.columns = column{name: c.name, kind: c.kind}, t.columns[:len(t.columns)-1]
	return true
}

func addDropped(_ *gauntlet, t *table) bool {
	if t.dropped.name == "" || t.has(t.dropped.name) {
		return false
	}
	t.addColumn(t.dropped, "")
	return true
}

func dropAndAdd(g *gauntlet, t *table) bool { return drop(g, t) && addDropped(g, t) }

func rename(_ *gauntlet, t *table) bool {
	c := t.pick(ordinary)
	if c != nil {
		t.renameColumn(c, t.newName())
	}
	return c != nil
}

func undoRename(_ *gauntlet, t *table) bool {
	c := t.pick(func(c column) bool { return c.name == t.latestName })
	if c == nil || t.has(t.formerName) {
		return false
	}
	t.renameColumn(c, t.formerName)
	return true
}

func (t *table) renameColumn(c *column, name string) {
	t.exec("ALTER TABLE {table} RENAME COLUMN %s TO %s", c.name, name)
	t.formerName, t.latestName, c.name = c.name, name, name
}

// retype changes a column's type. using is PostgreSQL's expression for the new value, if it needs one.
func retype(from, to *kind, using string) func(*gauntlet, *table) bool {
	return func(_ *gauntlet, t *table) bool {
		c := t.pick(func(c column) bool { return c.kind == from })
		if c == nil {
			return false
		}
		c.kind = to
		switch {
		case t.source.isMySQL && to == varchar10: // MySQL refuses to cut values itself.
			t.exec("UPDATE {table} SET %[1]s = left(%[1]s, 10); ALTER TABLE {table} MODIFY %[2]s", c.name, t.definition(*c))
		case t.source.isMySQL:
			t.exec("ALTER TABLE {table} MODIFY %s", t.definition(*c))
		case using == "":
			t.exec("ALTER TABLE {table} ALTER %s TYPE %s", c.name, to.postgres)
		default:
			t.exec("ALTER TABLE {table} ALTER %s TYPE %s USING %s", c.name, to.postgres, fmt.Sprintf(using, c.name))
		}
		return true
	}
}

func retypeInNewYork(_ *gauntlet, t *table) bool {
	c := t.pick(func(c column) bool { return c.kind == localTime })
	if c == nil {
		return false
	}
	c.kind = instant
	t.exec("%s", t.source.either(
		"SET timezone = 'America/New_York'; ALTER TABLE {table} ALTER "+c.name+" TYPE timestamptz; RESET timezone",
		"SET time_zone = '-05:00'; ALTER TABLE {table} MODIFY "+t.definition(*c)+"; SET time_zone = '+00:00'"))
	return true
}

// widenID changes the bytes of the record's key, and so moves rows to other Kafka partitions.
func widenID(g *gauntlet, t *table) bool {
	if t.idKind == bigint {
		return false
	}
	t.idKind = bigint
	t.exec("ALTER TABLE {table} %s", t.source.either("ALTER id TYPE bigint", "MODIFY id bigint NOT NULL"))
	retype(integer, bigint, "")(g, t)
	t.insert(1<<40, 1)
	return true
}

func addEnumValue(_ *gauntlet, t *table) bool {
	label := "'" + t.newName() + "'"
	t.labels = append(t.labels, label)
	t.exec("%s", t.source.either("ALTER TYPE {enum} ADD VALUE "+label, "ALTER TABLE {table} MODIFY mood enum({labels})"))
	t.exec("UPDATE {table} SET mood = %s WHERE id = 1", label)
	return true
}

// renameEnumValue is for PostgreSQL alone: MySQL can only update the rows, which the topic shows.
func renameEnumValue(g *gauntlet, t *table) bool {
	if t.source.isMySQL {
		return false
	}
	addEnumValue(g, t)
	last := len(t.labels) - 1
	former := t.labels[last]
	t.labels[last] = "'" + t.newName() + "'"
	t.exec("ALTER TYPE {enum} RENAME VALUE %s TO %s", former, t.labels[last])
	return true
}

func renameWhole(_ *gauntlet, t *table) bool {
	name := t.firstName + "_" + t.newName()
	t.exec("ALTER TABLE {table} RENAME TO %s", name)
	t.name = name
	return true
}

func recreate(_ *gauntlet, t *table) bool {
	t.exec("DROP TABLE {table}")
	t.create(lastCold / 2)
	return true
}

func addShopToKey(_ *gauntlet, t *table) bool {
	if t.key != "id" {
		return false
	}
	t.key = "id, shop"
	if t.source.isMySQL {
		t.exec("ALTER TABLE {table} DROP PRIMARY KEY, ADD PRIMARY KEY (id, shop)")
	} else {
		var constraint string
		query := "SELECT conname FROM pg_constraint WHERE contype = 'p' AND conrelid = $1::regclass"
		must(t.t, t.source.db.QueryRowContext(t.t.Context(), query, t.name).Scan(&constraint))
		t.exec("ALTER TABLE {table} DROP CONSTRAINT %s, ADD PRIMARY KEY (id, shop)", constraint)
	}
	t.insert(1, 2)
	return true
}

func truncateUnder(connector string) func(*gauntlet, *table) bool {
	return func(_ *gauntlet, t *table) bool {
		if t.connector() != connector {
			return false
		}
		t.exec("TRUNCATE TABLE {table}")
		t.fill(lastCold / 2)
		return true
	}
}

// repartition first leaves many changes in the old partitions, for those in the new one to overtake.
func repartition(g *gauntlet, t *table) bool {
	const mostPartitions = 8
	topics, err := g.kafka.ListTopics(t.t.Context(), t.topic())
	must(t.t, err)
	if len(topics[t.topic()].Partitions) >= mostPartitions {
		return false
	}
	t.writeMany(200)
	added, err := g.kafka.CreatePartitions(t.t.Context(), 1, t.topic())
	must(t.t, err)
	must(t.t, added.Error())
	newest := int32(len(topics[t.topic()].Partitions))
	eventually(t.t, "a record in the new partition", func() bool {
		t.write()
		ends, err := g.kafka.ListEndOffsets(t.t.Context(), t.topic())
		return err == nil && ends[t.topic()][newest].Offset > 0
	})
	t.writeMany(40)
	return true
}

func addTablePartition(_ *gauntlet, t *table) bool {
	t.exec("%s", t.source.either(
		"CREATE TABLE {table}_2 PARTITION OF {table} FOR VALUES IN (2)",
		"ALTER TABLE {table} ADD PARTITION (PARTITION p2 VALUES IN (2))"))
	t.exec("UPDATE {table} SET shop = 2 WHERE id IN (2, 3, 12, 13)")
	return true
}

// leaveRoot writes to a partitioned table for the last time, since its root's topic gets nothing but snapshots.
func leaveRoot(_ *gauntlet, t *table) bool {
	if t.source.isMySQL {
		return false
	}
	t.writeMany(10)
	return true
}
