# shellcheck shell=bash
# A Python with what tests and builds events/python, but without that package.
start_python() {
  DRIFTGATE_TEST_PYTHON=$(python_with confluent-kafka==2.16.2 flit_core==4.2.0 pytest==9.2.0 pyarrow==27.0.0 'psycopg[binary]==3.3.11' psycopg2-binary==2.9.13 \
    'dpone==0.88.0; python_version < "3.13"')
  export DRIFTGATE_TEST_PYTHON
}
