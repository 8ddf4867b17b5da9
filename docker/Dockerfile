# Build from the repository's root. BASE is ParadeDB's image, or Citus's for a cluster.
ARG BASE=paradedb/paradedb:0.28.5-pg18
FROM ${BASE}

# pgvector before 0.8.4 can corrupt an HNSW index during vacuum, so the build fails on an older one.
RUN apt-get update \
    && apt-get install -y --no-install-recommends --no-upgrade \
        "postgresql-plpython3-$PG_MAJOR" "postgresql-$PG_MAJOR-pgvector" python3-venv \
    && dpkg --compare-versions "$(dpkg-query -Wf '${Version}' "postgresql-$PG_MAJOR-pgvector")" ge 0.8.4 \
    && rm -rf /var/lib/apt/lists/*

# PL/Python runs the system's Python, which finds these packages through a .pth file.
RUN python3 -m venv /opt/plpython \
    && /opt/plpython/bin/pip install --no-cache-dir numpy onnxruntime tokenizers uv \
    && echo /opt/plpython/lib/python3*/site-packages \
        > "$(python3 -c 'import site; print(site.getsitepackages()[0])')/pgmind.pth"

COPY .python-version pyproject.toml LICENSE README.m[d] /src/
COPY python /src/python
COPY sql /src/sql
COPY migrations /src/migrations

# The pgmind command needs a newer Python than the system's, which uv downloads.
RUN cd /src \
    && UV_PYTHON_INSTALL_DIR=/opt/python /opt/plpython/bin/uv venv /opt/pgmind \
    && /opt/plpython/bin/uv pip install --no-cache --compile-bytecode --python /opt/pgmind . \
    && ln -s /opt/pgmind/bin/pgmind /usr/local/bin/ \
    && pgmind fetch-model /opt/pgmind/model \
    && pgmind fetch-classifier /opt/pgmind/classifier \
    && cd / && rm -rf /src /root/.cache

ENV PGMIND_MODEL_LOCATION=/opt/pgmind/model PGMIND_CLASSIFIER_LOCATION=/opt/pgmind/classifier
COPY docker/init.sh /docker-entrypoint-initdb.d/20_pgmind.sh
COPY docker/cluster.sh /usr/local/bin/pgmind-cluster
# Connects over TCP, on which the server listens only after the init scripts finish.
HEALTHCHECK --interval=5s --start-period=60s CMD ["pg_isready", "--host=127.0.0.1"]
