name: pgmind-citus

x-image: &image
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args: {BASE: "citusdata/citus:14.1.0"}  # on Postgres 18
  restart: unless-stopped

x-node: &node
  <<: *image
  environment:
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}  # for the nodes to reach one another
    PGMIND_CLUSTER_NODE: "1"
  command: [postgres, -c, wal_level=logical]
  shm_size: 1gb

x-client: &client
  <<: *image
  environment:
    PGHOST: coordinator
    PGPORT: "5432"
    PGUSER: postgres
    PGDATABASE: postgres
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
  healthcheck: {disable: true}

services:
  coordinator:
    <<: *node
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["coordinator:/var/lib/postgresql"]
  worker1:
    <<: *node
    volumes: ["worker1:/var/lib/postgresql"]
  worker2:
    <<: *node
    volumes: ["worker2:/var/lib/postgresql"]
  setup:
    <<: *client
    command: [pgmind-cluster, "worker1:5432", "worker2:5432"]
    restart: "no"
    depends_on:
      coordinator: {condition: service_healthy}
      worker1: {condition: service_healthy}
      worker2: {condition: service_healthy}
  upkeep:  # Citus's image has no pg_cron
    <<: *client
    command: [pgmind, maintain, --watch, --dsn, dbname=postgres]
    init: true
    depends_on:
      setup: {condition: service_completed_successfully}

volumes:
  coordinator:
  worker1:
  worker2:
