#!/usr/bin/env bash
# Runs once, on a new data directory. A Citus node gets pgmind from pgmind-cluster instead.
set -euo pipefail

if [ -z "${PGMIND_CLUSTER_NODE:-}" ]; then
    PGUSER=$POSTGRES_USER pgmind install --dsn "dbname=$POSTGRES_DB" --model-location "$PGMIND_MODEL_LOCATION"
    if [ -n "${PGMIND_CLASSIFIER_LOCATION:-}" ]; then
        echo "select pgmind.register_classifier(:'location')" | PGUSER=$POSTGRES_USER pgmind psql \
            --dsn "dbname=$POSTGRES_DB" --no-psqlrc --set=ON_ERROR_STOP=1 "--set=location=$PGMIND_CLASSIFIER_LOCATION"
    fi
fi
