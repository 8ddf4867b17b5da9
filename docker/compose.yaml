name: pgmind
services:
  postgres:
    build: {context: .., dockerfile: docker/Dockerfile}
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
      POSTGRES_DB: postgres  # the database of the image's pg_cron, which runs maintenance
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["data:/var/lib/postgresql"]
    shm_size: 1gb
    restart: unless-stopped
volumes:
  data:
