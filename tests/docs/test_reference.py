"""docs/sql.md is the schema's own comments. PGMIND_WRITE_DOCS=1 rewrites it."""

import os
import re
import textwrap
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "sql.md"
HEADER = """# SQL reference

Generated from the schema's comments, which `\\df+ pgmind.*` and `\\dv+ pgmind.*` show too.
A null `space` is the logged-in agent's, else the session's `pgmind.space`, else `default`.
`?` marks an argument that may be left out.
"""
FUNCTIONS = """
    select proname, pg_get_function_arguments(oid), pg_get_function_result(oid),
        obj_description(oid, 'pg_proc')
    from pg_proc where pronamespace = 'pgmind'::regnamespace and left(proname, 1) <> '_' order by 1
"""
VIEWS = """
    select relname, string_agg(attname, ', ' order by attnum), obj_description(c.oid, 'pg_class')
    from pg_class c join pg_attribute on attrelid = c.oid
    where relnamespace = 'pgmind'::regnamespace and relkind = 'v' and left(relname, 1) <> '_'
    group by c.oid order by 1
"""


def format_entry(name, signature, comment):
    code = textwrap.fill(signature, 116, subsequent_indent="    ")
    return f"\n### {name}\n\n```text\n{code}\n```\n\n{textwrap.fill(' '.join(comment.split()), 120)}\n"


def format_signature(name, arguments, result):
    arguments = re.sub(r" DEFAULT NULL::[^,]+", "?", arguments)
    arguments = re.sub(r" DEFAULT ([^,:]+)(::[^,]+)?", r" = \1", arguments)
    text = f"{name}({arguments}) → {result.lower()}"
    return text.replace("timestamp with time zone", "timestamptz").replace("double precision", "float8")


def test_the_reference_is_current(db):
    page = HEADER + "\n## Functions\n"
    for name, arguments, result, comment in db.execute(FUNCTIONS):
        page += format_entry(name, format_signature(name, arguments, result), comment)
    page += "\n## Views\n"
    for name, columns, comment in db.execute(VIEWS):
        page += format_entry(name, columns, comment)
    page += "\n## Settings\n\n| name | default | |\n| --- | --- | --- |\n"
    for name, value, description in db.execute(
        "select name, value::text, description from pgmind.settings()"
    ):
        page += f"| `{name}` | `{value}` | {' '.join(description.split())} |\n"

    if os.environ.get("PGMIND_WRITE_DOCS"):
        PAGE.write_text(page, "utf-8")
    assert PAGE.read_text("utf-8") == page
