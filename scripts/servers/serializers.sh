# shellcheck shell=bash
# A Python with Confluent's serializers, and with protoc.
start_serializers() {
  DRIFTGATE_TEST_SERIALIZERS=$(python_with 'confluent-kafka[avro,json,protobuf]==2.16.2' grpcio-tools==1.86.0)
  export DRIFTGATE_TEST_SERIALIZERS
}
