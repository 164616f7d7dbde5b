# shellcheck shell=bash
# A test starts its own Kafka Connect worker from these jars.
start_debezium() {
  DRIFTGATE_TEST_DEBEZIUM=$(maven_jars debezium)
  export DRIFTGATE_TEST_DEBEZIUM
}
