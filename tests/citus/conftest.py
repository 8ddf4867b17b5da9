import os

import pytest


@pytest.fixture(scope="session")
def coordinator_dsn():
    if not (dsn := os.environ.get("PGMIND_TEST_CITUS_DSN")):
        pytest.skip("PGMIND_TEST_CITUS_DSN names no Citus coordinator with three workers")
    return dsn
