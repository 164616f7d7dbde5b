# shellcheck shell=bash

# On request, since it takes minutes. BigQuery's SQL analyzer is no server: the variable is the Python that has it.
start_zetasql() {
  DRIFTGATE_TEST_ZETASQL=$(python_with zetasql==0.1.5)
  export DRIFTGATE_TEST_ZETASQL
}
