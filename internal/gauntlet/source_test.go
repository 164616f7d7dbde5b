package gauntlet

import (
	"database/sql"
	"maps"
	"net"
	"net/url"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/driftgate/driftgate/internal/testservers"
)

type object = map[string]any

// A table's name starts with that of the connector which captures it.
const (
	advised = "advised" // has the settings that docs/debezium.md gives
	plain   = "plain"   // has Debezium's defaults for truncates and partitioned tables
)

var connectors = []string{advised, plain}

// source is the database that is migrated, and the Debezium that reads it.
type source struct {
	db      *sql.DB
	isMySQL bool
	// id starts the name of every topic, and schema is the part of it that comes before a table's name.
	id, schema string
	jars       string
	// settings returns those that are particular to the kind of database.
	settings func(connector string) object
}

func postgresSource(t *testing.T) *source {
	s := &source{id: testservers.Name(), schema: "public", jars: testservers.DebeziumJars(t)}
	address := testservers.Postgres(t)
	parsed, err := url.Parse(address)
	must(t, err)
	// Without arguments, the simple protocol takes several statements and prepares nothing that a migration outdates.
	s.db = open(t, "pgx", address+"&default_query_exec_mode=simple_protocol")
	s.settings = func(connector string) object {
		return testservers.DebeziumPostgres(parsed, s.prefix(connector), object{
			"publish.via.partition.root": connector == advised, "driver.prepareThreshold": 0,
		})
	}
	return s
}

func mysqlSource(t *testing.T) *source {
	dsn, jars := testservers.MySQL(t)
	s := &source{id: testservers.Name(), schema: testservers.Name(), jars: jars, isMySQL: true}
	server := open(t, "mysql", dsn)
	execute(t, server, "CREATE DATABASE "+s.schema)
	t.Cleanup(func() { execute(t, server, "DROP DATABASE "+s.schema) })

	config, err := mysql.ParseDSN(dsn)
	must(t, err)
	config.DBName, config.MultiStatements, config.ParseTime = s.schema, true, true
	config.Params = map[string]string{"time_zone": "'+00:00'"}
	s.db = open(t, "mysql", config.FormatDSN())
	host, port, err := net.SplitHostPort(config.Addr)
	must(t, err)
	s.settings = func(connector string) object {
		settings := testservers.Debezium(s.prefix(connector))
		maps.Copy(settings, object{
			"connector.class":   "io.debezium.connector.mysql.MySqlConnector",
			"database.hostname": host, "database.port": port, "database.user": config.User, "database.password": config.Passwd,
			"database.server.id": map[string]int{advised: 101, plain: 102}[connector], "database.include.list": s.schema,
			"include.schema.changes":                          false,
			"schema.history.internal.kafka.topic":             s.prefix(connector) + "-history",
			"schema.history.internal.kafka.bootstrap.servers": testservers.RealKafka(t),
		})
		return settings
	}
	return s
}

func (s *source) prefix(connector string) string { return s.id + "_" + connector }
func (s *source) signalTopic() string            { return s.id + "-signals" }
func (s *source) notificationTopic() string      { return s.id + "-notifications" }

// either picks the SQL for this kind of database.
func (s *source) either(postgres, mysql string) string {
	if s.isMySQL {
		return mysql
	}
	return postgres
}

func (s *source) startDebezium(t *testing.T) {
	var all []object
	for _, connector := range connectors {
		signals := "signals_" + connector
		execute(t, s.db, "CREATE TABLE "+signals+" (id varchar(64) PRIMARY KEY, type varchar(32), data varchar(2048))")
		settings := s.settings(connector)
		maps.Copy(settings, object{
			"table.include.list":           s.schema + "." + connector + "_.*," + s.schema + "." + signals,
			"column.propagate.source.type": ".*",

			"signal.enabled.channels": "source,kafka", "signal.data.collection": s.schema + "." + signals,
			"signal.kafka.topic": s.signalTopic(), "signal.kafka.bootstrap.servers": testservers.RealKafka(t),
			"signal.kafka.groupId": s.prefix(connector), "signal.poll.interval.ms": 200,
			"notification.enabled.channels": "sink", "notification.sink.topic.name": s.notificationTopic(),

			// A snapshot takes several chunks, and added partitions are soon written to.
			"incremental.snapshot.chunk.size": 25, "producer.override.metadata.max.age.ms": 500,
		})
		if connector == advised {
			settings["skipped.operations"] = "none"
		}
		all = append(all, settings)
	}
	testservers.Connect(t, s.jars, all...)
}
