"""Test databases: on an embedded server in a temporary directory, or on the server at PGMIND_TEST_DSN."""

import os
import shutil
import signal
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from psycopg.rows import namedtuple_row
from pytest_postgresql.factories import postgresql_noproc
from pytest_postgresql.janitor import DatabaseJanitor

import pgmind
from tests.support.callers import SqlCaller

# No test, nor any process that one starts, may reach the memories of whoever runs it.
TEST_HOME = tempfile.TemporaryDirectory(prefix="pgmind-tests-")
os.environ["PGMIND_HOME"] = TEST_HOME.name
os.environ.setdefault("KF_RULE_CACHE_DIR", f"{TEST_HOME.name}/masking-rules")
for variable in ("PGMIND_DSN", "PGMIND_KEY", "PGMIND_SPACE", "PGMIND_MODEL"):
    os.environ.pop(variable, None)

# A background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile(
    "pgmind",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture, hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("pgmind")


def unique(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def postgres():
    """The server: its `dsn`, and `publish`, which puts a model directory where the server can read it."""
    with ExitStack() as cleanup:
        if dsn := os.environ.get("PGMIND_TEST_DSN"):
            shared = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="pgmind-model-"))

            def publish(model_directory):
                Path(shared).chmod(0o755)
                target = Path(shared, model_directory.name)
                if not target.exists():
                    shutil.copytree(model_directory, target, copy_function=shutil.copyfile)
                return target

        else:
            from pgmind.server import Server

            server = Server()
            cleanup.callback(server.stop)
            dsn, publish = server.start(), server.publish_model
            with psycopg.connect(dsn, autocommit=True) as conn:  # dropping a database forces a checkpoint
                conn.execute("alter system set fsync = off")
                conn.execute("select pg_reload_conf()")
        with psycopg.connect(dsn) as conn:
            info = conn.info
            found = {name: getattr(info, name) for name in ("host", "port", "user", "password", "options")}
            found.update(maintenance_dbname=info.dbname, template_dbname="template0")
        yield SimpleNamespace(dsn=dsn, publish=publish, **found)


full_database = postgresql_noproc(dbname=unique("pgmind_test"), depends_on="postgres")
bare_database = postgresql_noproc(dbname=unique("pgmind_test"), depends_on="postgres")


def install_template(postgres, executor, **options):
    from pgmind.install.installer import install

    install(make_conninfo(postgres.dsn, dbname=executor.template_dbname), **options)
    return executor.template_dbname


@pytest.fixture(scope="session")
def full_template(postgres, full_database):
    return install_template(postgres, full_database, publish=postgres.publish)


@pytest.fixture(scope="session")
def bare_template(postgres, bare_database):
    return install_template(postgres, bare_database, plpython=False)


@contextmanager
def database(postgres, template):
    name = unique("pgmind_test")
    access = {
        key: getattr(postgres, key) for key in ("host", "port", "user", "password", "maintenance_dbname")
    }
    with DatabaseJanitor(dbname=name, template_dbname=template, **access):
        yield make_conninfo(postgres.dsn, dbname=name)


@pytest.fixture(scope="session")
def dsn(postgres, full_template):
    """The database that most tests share, with the PL/Python layer where the server has it."""
    with database(postgres, full_template) as dsn:
        yield dsn


@pytest.fixture
def fresh_dsn(postgres, full_template):
    """An installed database of the test's own."""
    with database(postgres, full_template) as dsn:
        yield dsn


@pytest.fixture
def bare_dsn(postgres, bare_template):
    """A database of the test's own, installed without PL/Python, as on a managed host."""
    with database(postgres, bare_template) as dsn:
        yield dsn


@pytest.fixture
def empty_dsn(postgres):
    """A database of the test's own, with nothing in it."""
    with database(postgres, "template0") as dsn:
        yield dsn


@pytest.fixture
def space():
    """The name of a space that nothing else uses."""
    return unique("space")


@pytest.fixture(scope="session")
def reuse(dsn):
    """Lends a named connection to `dsn`, kept between tests because each new one loads the model."""
    kept = {}

    @contextmanager
    def borrow_connection(name):
        if name not in kept or kept[name].closed:
            kept[name] = psycopg.connect(dsn, autocommit=True, row_factory=namedtuple_row)
        conn = kept[name]
        yield conn
        if not conn.closed:
            conn.rollback()
            conn.execute("discard all")

    yield borrow_connection
    for conn in kept.values():
        conn.close()


@pytest.fixture
def db(reuse):
    """An autocommit connection to `dsn`, whose rows are named tuples."""
    with reuse("db") as conn:
        yield conn


@pytest.fixture
def mind(reuse, space):
    """A client on `dsn`, whose default space is the test's `space`."""
    with reuse("mind") as conn, pgmind.connect(conn, space=space) as mind:
        yield mind


@pytest.fixture(params=[pytest.param("sql", marks=pytest.mark.plpython), "python"])
def caller(request, db, mind, space):
    """A caller of the public functions: plain SQL, and then the Python client."""
    if request.param == "python":
        return mind
    if not mind.model().in_database:
        pytest.skip("this server has no PL/Python")
    return SqlCaller(db, space)
