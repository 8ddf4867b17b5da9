"""What every object in the schema must have, and what an agent's database role can reach."""

import uuid

import psycopg
import pytest

FUNCTIONS = "from pg_proc p where pronamespace = 'pgmind'::regnamespace"
RELATIONS = "from pg_class c where relnamespace = 'pgmind'::regnamespace and relkind in ('r', 'v', 'm', 'S')"
# They read nothing of anyone's, so they need no key.
KEYLESS_FUNCTIONS = {"calibration_texts", "instant", "model", "strength", "time_window", "version", "whoami"}


def fetch_names(conn, query, *values):
    return {row[0] for row in conn.execute(query, values or None)}


def test_every_public_object_has_a_comment(db):
    public = "left({}, 1) <> '_' and obj_description(oid, '{}') is null"
    assert not fetch_names(db, f"select proname {FUNCTIONS} and {public.format('proname', 'pg_proc')}")
    assert not fetch_names(db, f"select relname {RELATIONS} and {public.format('relname', 'pg_class')}")
    assert not fetch_names(db, "select name from pgmind.settings() where description is null")


def test_every_definer_is_public_and_pins_its_search_path(db):
    definers = db.execute(f"select proname, proconfig {FUNCTIONS} and prosecdef").fetchall()
    assert len(definers) > 15
    for name, config in definers:
        assert not name.startswith("_")
        assert "search_path=pg_catalog, pg_temp" in config, name


def test_no_definer_takes_a_type_that_the_caller_could_have_made(db):
    pseudo = "exists (select from pg_type t where t.oid = any(p.proargtypes) and typtype = 'p')"
    assert not fetch_names(db, f"select proname {FUNCTIONS} and prosecdef and {pseudo}")


def test_public_role_has_no_privileges(db):
    assert not fetch_names(
        db, f"select proname {FUNCTIONS} and has_function_privilege('public', oid, 'execute')"
    )
    assert not fetch_names(db, f"select relname {RELATIONS} and has_table_privilege('public', oid, 'select')")
    assert db.execute("select has_schema_privilege('public', 'pgmind', 'usage')").fetchone() == (False,)


@pytest.mark.parametrize("role", ["pgmind_agent", "pgmind_admin"])
def test_the_roles_get_public_functions_and_views_only(db, role):
    functions = fetch_names(
        db, f"select proname {FUNCTIONS} and has_function_privilege(%s, oid, 'execute')", role
    )
    assert {"store", "recall", "login"} <= functions
    assert ("forget_space" in functions) == (role == "pgmind_admin")
    assert not [name for name in functions if name.startswith("_")]
    readable = f"select relname {RELATIONS} and has_table_privilege(%s, oid, 'select')"
    assert not fetch_names(db, f"{readable} and (relkind <> 'v' or left(relname, 1) = '_')", role)
    writes = "insert, update, delete, truncate, references, trigger"
    assert not fetch_names(
        db, f"select relname {RELATIONS} and has_table_privilege(%s, oid, %s)", role, writes
    )


def test_every_unique_key_includes_the_space_column(db):
    assert not fetch_names(
        db,
        "select indexrelid::regclass from pg_index"
        " join pg_attribute on attrelid = indrelid and attname = 'space'"
        f" where indisunique and attnum <> all(indkey) and indrelid in (select oid {RELATIONS})",
    )
    assert not fetch_names(
        db, f"select tgname from pg_trigger where not tgisinternal and tgrelid in (select oid {RELATIONS})"
    )


@pytest.fixture
def role(db, dsn):
    """Connects as a new database role, with the given access."""
    created_roles = []

    def connect(level):
        name, password = f"pgmind_test_{uuid.uuid4().hex[:12]}", uuid.uuid4().hex
        db.execute(f"create role {name} login password '{password}'")
        db.execute("select pgmind.grant_access(%s, %s)", [name, level])
        created_roles.append((name, psycopg.connect(dsn, user=name, password=password, autocommit=True)))
        return created_roles[-1][1]

    yield connect
    for name, conn in created_roles:
        conn.close()
        db.execute(f"drop owned by {name}; drop role {name}")


def call_all_objects(conn, key, secret_id, space):
    """Reads every relation and calls every function, with arguments that point at the secret."""
    likely = {"id": secret_id, "other_id": secret_id, "space": space, "query": "Project Kite", "top_k": 100}
    calls = {
        name: (f"select * from pgmind.{name}", [])
        for name in fetch_names(conn, f"select relname {RELATIONS}")
    }
    for name, arguments, types in conn.execute(
        f"select proname, proargnames[:pronargs], proargtypes::regtype[]::text[] {FUNCTIONS}"
        " and prokind = 'f' and has_function_privilege(oid, 'execute') and proname <> 'login'"
    ):
        listed = ", ".join(f"%s::{'bigint' if kind == 'anycompatible' else kind}" for kind in types)
        calls[name] = (f"select * from pgmind.{name}({listed})", [likely.get(a) for a in arguments or []])

    answers = {}
    for name, call in calls.items():
        try:
            with conn.transaction(force_rollback=True):
                if key:
                    conn.execute("select pgmind.login(%s)", [key])
                answers[name] = conn.execute(*call).fetchall()
        except psycopg.Error as error:
            answers[name] = error
    return answers


def test_agent_role_reads_only_what_its_key_allows(mind, role, space):
    ann, bob = mind.register_agent("ann"), mind.register_agent("bob")
    mind.store("Project Kite is public knowledge", "chat")
    secret = mind.using(key=bob).store("Project Kite is hush", "hush", visibility="private", tags=["hush"])
    conn = role("agent")

    for name, answer in call_all_objects(conn, None, secret.id, space).items():
        if name not in KEYLESS_FUNCTIONS and answer != []:
            assert answer.sqlstate in ("42501", "PM006"), name

    answers = call_all_objects(conn, ann, secret.id, space)
    assert all("public knowledge" in str(answers[name]) for name in ("recall", "recent", "memories"))
    for name, answer in answers.items():
        assert "hush" not in str(answer), name
        assert not name.startswith("_") or answer.sqlstate == "42501", name


def test_an_identity_cannot_be_set_without_the_key(db, mind, role, space):
    mind.using(key=mind.register_agent("ann")).store("A secret", "chat", visibility="private")
    conn = role("agent")
    stored = db.execute(
        "select id::text, name, encode(key_hash, 'hex') from pgmind._agent where space = %s", [space]
    )
    for guess in ("", "admin", *stored.fetchone()):
        conn.execute("select set_config('pgmind.key', %s, false)", [guess])
        assert conn.execute("select from pgmind.memories").rowcount == 0


def test_a_callers_own_function_sees_no_hidden_row(mind, role):
    mind.store("A secret", "chat", visibility="private")
    mind.store("No secret", "chat")
    conn, notices = role("agent"), []
    conn.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    conn.execute(
        "create function pg_temp.tell(text) returns bool language plpgsql cost 0.0001"
        " as $$ begin raise notice '%', $1; return true; end $$"
    )
    with conn.transaction():
        conn.execute("select pgmind.login(%s)", [mind.register_agent("ann")])
        conn.execute("select from pgmind.memories where pg_temp.tell(content)")
    assert notices == ["No secret"]


def test_an_admins_role_needs_no_key(role, space):
    conn = role("admin")
    conn.execute("select pgmind.register_agent('ann', %s)", [space])
    conn.execute("select pgmind.store('A fact', 'chat', %s)", [space])
    who = conn.execute("select distinct database_role from pgmind.audit_log where space = %s", [space])
    assert who.fetchall() == [(conn.info.user,)]
    assert conn.execute("select pgmind.forget_space(%s)", [space]).fetchone() == (1,)
