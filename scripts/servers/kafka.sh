# shellcheck shell=bash
start_kafka() {
  local jars port controller
  jars=$(maven_jars kafka)
  port=$(free_port)
  while controller=$(free_port) && [ "$controller" = "$port" ]; do :; done
  cat >"$work/kafka.properties" <<EOF
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$controller
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller
log.dirs=$work/kafka
num.partitions=3
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
EOF
  java -cp "$jars/*" kafka.tools.StorageTool format -t driftgate-test-cluster -c "$work/kafka.properties" >"$work/kafka.log" 2>&1 ||
    { cat "$work/kafka.log" >&2 && exit 1; }
  serve kafka "$port" java -Xmx1500m -XX:TieredStopAtLevel=1 -cp "$jars/*" kafka.Kafka "$work/kafka.properties"
  export DRIFTGATE_TEST_KAFKA="127.0.0.1:$port"
}
