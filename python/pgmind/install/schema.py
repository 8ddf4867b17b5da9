"""Composes the install, upgrade and extension scripts from the script of each release.

A script is one `do` statement, so it is atomic and means the same under psql, alembic or any driver.
"""

from collections.abc import Iterable
from itertools import pairwise

import pgmind
from pgmind.errors import InvalidInput
from pgmind.install import build
from pgmind.install.build import LOCK, ROOT, SQL, Layer
from pgmind.install.version import parse_version

MIGRATIONS = ROOT / "migrations"


def list_versions(last: str = pgmind.__version__) -> list[str]:
    """Returns the released versions and this package's version, oldest first, up to `last`."""
    known = sorted({pgmind.__version__, *(path.stem for path in SQL.glob("dist/*.sql"))}, key=parse_version)
    if last not in known:
        raise InvalidInput(f"this package holds pgmind {', '.join(known)}, and not {last}")
    return known[: known.index(last) + 1]


def build_install_script(
    layers: Iterable[str] = (), version: str = pgmind.__version__, location: str | None = None
) -> str:
    """Returns the SQL that installs `version`, or upgrades an older install to it.

    Each of `layers` names one layer ("plpython/embed") or a directory of them ("plpython"); an upgrade keeps
    the enabled ones. `location` is the directory on the server that holds the model's files.
    """
    history = list_versions(version)
    steps = "".join(
        f"if pgmind.version() = '{older}' then\n{_execute_release(newer)}end if;\n"
        for older, newer in pairwise(history[:-1])
    )
    # The last release's script appears once, for both the install and the last upgrade step.
    last_step = (
        f"if to_regprocedure('pgmind.version()') is not null then\n{steps}"
        f"is_due := pgmind.version() = any('{{{','.join(history[-2:-1])}}}'::text[]);\nend if;\n"
        f"if is_due then\n{_execute_release(version)}end if;\n"
    )
    registration = "perform pgmind.register_model(name, dimensions, location => {}) from pgmind.model();\n"
    return _build_block(
        _resolve_layers([*layers, *(["plpython/embed"] if location else [])]),
        f"declare\n    is_due boolean := true;\nbegin\n{last_step}end;\n"
        + _assert_version(version)
        + (registration.format(_quote_literal(location)) if location else ""),
    )


def build_reapply_script(layers: Iterable[str] = ()) -> str:
    """Returns the SQL that recreates this version's functions, views and grants, and adds `layers`."""
    version = pgmind.__version__
    return _build_block(_resolve_layers(layers), _assert_version(version) + _execute_release(version))


def build_extension_files(layers: Iterable[str] = ()) -> dict[str, str]:
    """Returns the files that CREATE EXTENSION and ALTER EXTENSION UPDATE need, by name."""
    history = list_versions()
    chosen = _resolve_layers(layers)
    requires = dict.fromkeys(["vector", *(name for layer in chosen for name in layer.extensions)])
    files = {
        # The script creates its own schema, so that it can't be one in which others have put objects.
        "pgmind.control": "comment = 'Long-term memory for AI agents'\nschema = pg_catalog\nencoding = UTF8\n"
        f"default_version = '{history[-1]}'\nrequires = '{', '.join(requires)}'\n"
    }
    for older, newer in pairwise([None, *history]):
        text = _build_block(chosen, _execute_release(str(newer)), as_extension=True)
        files[f"pgmind--{newer}.sql"] = text
        if older:
            files[f"pgmind--{older}--{newer}.sql"] = text
    return files


def build_uninstall_script(drop_memories: bool = False) -> str:
    """Returns the SQL that removes pgmind, however it was installed."""
    parameter = f"perform set_config('pgmind.drop_memories', '{drop_memories}', true);\n"
    paths = [*build.list_files("optional/*/detach"), SQL / "uninstall.sql"]
    return _build_block([], parameter + "".join(map(build.execute_file, paths)))


def _build_block(layers: list[Layer], body: str, *, as_extension: bool = False) -> str:
    return (
        f"do $pgmind$\nbegin\nperform {LOCK};\n"
        f"perform set_config('pgmind.install_layers', '{','.join(layer.name for layer in layers)}', true);\n"
        f"perform set_config('pgmind.install_as_extension', '{'on' if as_extension else 'off'}', true);\n"
        f"{body}end\n$pgmind$;\n"
    )


def _execute_release(version: str) -> str:
    if version == pgmind.__version__:
        text = build.build_release_script(version)
    else:
        text = (SQL / "dist" / f"{version}.sql").read_text("utf-8")
    return f"execute $script$\n{text}$script$;\n"


def _assert_version(version: str) -> str:
    return (
        f"if pgmind.version() <> '{version}' then\n"
        f"    raise exception 'the database has pgmind %, and this script {version}', pgmind.version()\n"
        "        using errcode = 'PM008';\nend if;\n"
    )


def _quote_literal(text: str) -> str:
    """Escapes dollar signs too, so that `text` can't end the enclosing block."""
    return "e'" + text.replace("\\", "\\\\").replace("'", "''").replace("$", "\\x24") + "'"


def _resolve_layers(names: Iterable[str]) -> list[Layer]:
    requested, known = set(names), build.list_layers()
    if unknown := requested - {*build.LAYER_DIRECTORIES, *(layer.name for layer in known)}:
        raise InvalidInput(
            f"no such layer: {', '.join(sorted(unknown))}",
            f"The layers are {', '.join(layer.name for layer in known)}.",
        )
    return [layer for layer in known if requested & {layer.name, layer.name.partition("/")[0]}]
