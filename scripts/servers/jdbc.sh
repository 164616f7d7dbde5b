# shellcheck shell=bash

# On request, for the benchmark, which starts its own Kafka Connect worker from these jars.
start_jdbc() {
  DRIFTGATE_TEST_JDBC=$(maven_jars jdbc)
  export DRIFTGATE_TEST_JDBC
}
