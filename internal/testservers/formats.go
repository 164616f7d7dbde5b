package testservers

import "testing"

// Apicurio returns the URL of a real Apicurio Registry, without a path, or skips the test.
func Apicurio(t testing.TB) string {
	t.Helper()
	return address(t, "DRIFTGATE_TEST_APICURIO")
}

// DebeziumJars returns a directory with Kafka Connect and Debezium's PostgreSQL connector, or skips the test.
func DebeziumJars(t testing.TB) string {
	t.Helper()
	return address(t, "DRIFTGATE_TEST_DEBEZIUM")
}

// SerializersPython returns a Python that has Confluent's serializers and protoc, or skips the test.
func SerializersPython(t testing.TB) string {
	t.Helper()
	return address(t, "DRIFTGATE_TEST_SERIALIZERS")
}
