# shellcheck shell=bash
# A test starts its own PgBouncer, in front of its own database, from this program.
find_pgbouncer() { PATH="$PATH:/usr/sbin" command -v pgbouncer; }

start_pgbouncer() {
  find_pgbouncer >/dev/null || install pgbouncer
  DRIFTGATE_TEST_PGBOUNCER=$(find_pgbouncer)
  export DRIFTGATE_TEST_PGBOUNCER
}
