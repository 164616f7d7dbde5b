# shellcheck shell=bash
as_postgres=()
postgres_bin=""

find_postgres() {
  local initdb
  initdb=$(command -v initdb || find /usr/lib/postgresql -name initdb 2>/dev/null | sort -V | tail -n 1 || true)
  postgres_bin=${initdb%/initdb}
}

pg() { (cd "$work" && ${as_postgres[@]+"${as_postgres[@]}"} "$postgres_bin/$1" "${@:2}"); }

stop_postgres() { pg pg_ctl -D "$work/pg" -m immediate stop >/dev/null; }

start_postgres() {
  find_postgres
  [ -n "$postgres_bin" ] || { install postgresql && find_postgres; }
  mkdir "$work/pg"
  if [ "$(id -u)" = 0 ]; then # PostgreSQL refuses to run as root
    as_postgres=(runuser -u nobody --)
    chown nobody "$work/pg"
  fi
  local port
  port=$(free_port)
  pg initdb -D "$work/pg" -U postgres -A trust -E UTF8 --locale=C -N >/dev/null
  pg pg_ctl -D "$work/pg" -l "$work/pg/log" -w start \
    -o "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c timezone=UTC -c max_connections=300 -c wal_level=logical" >/dev/null
  cleanups+=(stop_postgres)
  echo "cd $work && ${as_postgres[*]-} $postgres_bin/pg_ctl -D pg -l pg/log -w -m immediate restart >/dev/null" >"$work/restart-postgres"
  export DRIFTGATE_TEST_POSTGRES="postgres://postgres@127.0.0.1:$port/postgres?sslmode=disable"
}
