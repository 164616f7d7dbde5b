# shellcheck shell=bash

# On request: the gauntlet starts its own Kafka Connect worker from these jars.
start_debezium_mysql() {
  DRIFTGATE_TEST_DEBEZIUM_MYSQL=$(maven_jars debezium-mysql)
  export DRIFTGATE_TEST_DEBEZIUM_MYSQL
}
