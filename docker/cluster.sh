#!/usr/bin/env bash
# Joins the workers, each given as HOST:PORT, to the coordinator at PGHOST, and distributes pgmind over them.
set -euo pipefail

sql() { psql --no-psqlrc --quiet --set ON_ERROR_STOP=1 "$@"; }

sql --set host="$PGHOST" --set port="$PGPORT" <<< "select citus_set_coordinator_host(:'host', :'port')"
for worker in "$@"; do
    sql --set host="${worker%:*}" --set port="${worker##*:}" <<< "select citus_add_node(:'host', :'port')"
done
pgmind install --dsn "dbname=$PGDATABASE" --model-location "$PGMIND_MODEL_LOCATION"
sql --command "select pgmind.distribute()"
