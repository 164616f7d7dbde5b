package testservers

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"

// Connect runs a Kafka Connect worker with these connectors until the test ends.
func Connect(t testing.TB, jars string, connectors ...map[string]any) {
	t.Helper()
	folder := t.TempDir()
	worker := map[string]any{
		"bootstrap.servers": RealKafka(t), "listeners": "http://127.0.0.1:0", "plugin.discovery": "service_load",
		"offset.storage.file.filename": filepath.Join(folder, "offsets"),
		"key.converter":                jsonConverter, "value.converter": jsonConverter,
	}
	args := slices.Concat(quickStart, []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", filepath.Join(jars, "*"),
		"org.apache.kafka.connect.cli.ConnectStandalone",
	})
	for i, settings := range slices.Concat([]map[string]any{worker}, connectors) {
		var text []byte
		for key, value := range settings {
			text = fmt.Appendf(text, "%s=%v\n", key, value)
		}
		path := filepath.Join(folder, fmt.Sprint(i, ".properties"))
		must(t, os.WriteFile(path, text, 0o600))
		args = append(args, path)
	}
	var log bytes.Buffer
	command := exec.CommandContext(t.Context(), "java", args...)
	command.Stdout, command.Stderr = &log, &log
	must(t, command.Start())
	t.Cleanup(func() {
		_ = command.Wait() // It has been killed.
		if t.Failed() {
			t.Logf("Kafka Connect said:\n%s", &log)
		}
	})
}

// Debezium returns the settings that every test's connector has, whatever its source.
func Debezium(prefix string) map[string]any {
	return map[string]any{
		"name": prefix, "topic.prefix": prefix, "poll.interval.ms": 50,
		"topic.creation.default.partitions": 3, "topic.creation.default.replication.factor": 1,
		"value.converter": jsonConverter, "value.converter.replace.null.with.default": false,
	}
}

// DebeziumPostgres returns the settings of a connector that reads the database at a URL.
func DebeziumPostgres(source *url.URL, prefix string, more map[string]any) map[string]any {
	password, _ := source.User.Password()
	settings := Debezium(prefix)
	maps.Copy(settings, map[string]any{
		"connector.class":   "io.debezium.connector.postgresql.PostgresConnector",
		"database.hostname": source.Hostname(), "database.port": source.Port(), "database.dbname": source.Path[1:],
		"database.user": source.User.Username(), "database.password": password,
		"plugin.name": "pgoutput", "slot.name": prefix, "publication.name": prefix, "interval.handling.mode": "string",
	})
	maps.Copy(settings, more)
	return settings
}

// MySQL returns the DSN of a MySQL server, for a user who may do anything, and a directory with Kafka Connect and
// Debezium's MySQL connector.
func MySQL(t testing.TB) (dsn, jars string) {
	t.Helper()
	return address(t, "DRIFTGATE_TEST_MYSQL"), address(t, "DRIFTGATE_TEST_DEBEZIUM_MYSQL")
}
