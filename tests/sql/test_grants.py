"""The privileges that grants.sql derives from the comments of public functions and views."""

OWNER_ONLY = {"grant_access"}
ADMIN_ONLY = {
    "audit_log",
    "check",
    "classify_updates",
    "configure",
    "due_spaces",
    "forget_space",
    "list_maintenance_steps",
    "list_unclassified_pairs",
    "maintain",
    "model_width",
    "prepare_index_build",
    "reembed_clear",
    "reembed_finish",
    "reembed_next",
    "reembed_spaces",
    "reembed_start",
    "reembed_status",
    "reembed_supply",
    "reembed_switch",
    "register_agent",
    "register_classifier",
    "register_model",
    "revoke_agent",
    "rotate_key",
    "supply_classifications",
    "supply_embeddings",
    "unembedded",
}


def list_denied_names(db, role):
    rows = db.execute(
        "select proname from pg_proc where pronamespace = 'pgmind'::regnamespace and proname !~ '^_'"
        " and not has_function_privilege(%(role)s, oid, 'execute')"
        " union select relname from pg_class where relnamespace = 'pgmind'::regnamespace and relname !~ '^_'"
        " and relkind = 'v' and not has_table_privilege(%(role)s, oid, 'select')",
        {"role": role},
    )
    return {name for (name,) in rows}


def test_admin_role_is_denied_only_owner_functions(db):
    assert list_denied_names(db, "pgmind_admin") == OWNER_ONLY


def test_agent_role_is_denied_admin_and_owner_functions(db):
    assert list_denied_names(db, "pgmind_agent") == OWNER_ONLY | ADMIN_ONLY


def test_functions_that_require_an_admin_are_denied_to_agent_role(db):
    rows = db.execute(
        "select proname from pg_proc where pronamespace = 'pgmind'::regnamespace and proname !~ '^_'"
        r" and prosrc ~ '_authorize_caller\([\w.]+, ''admin''\)'"
    )
    admin_functions = {name for (name,) in rows}
    assert "forget_space" in admin_functions
    assert admin_functions <= list_denied_names(db, "pgmind_agent")
