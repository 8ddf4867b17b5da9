"""Builds the script of one release from the source files in sql/.

The script is one `do` statement. It installs its version, upgrades the preceding release to it, or recreates
the functions and views of its own version. Two transaction-local settings are its parameters:
`pgmind.install_layers` (comma-separated layer names) and `pgmind.install_as_extension` (`on`).

A directory in sql/optional is an adapter for the extension of its name. Its functions/ are created wherever
the server has that extension. Its detach.sql runs before an upgrade or uninstall, and its attach.sql last.
"""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# A wheel has sql/ and migrations/ inside the package; a checkout has them at its root.
ROOT = _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "sql").is_dir() else _PACKAGE_DIRECTORY.parents[1]
SQL = ROOT / "sql"
LOCK = f"pg_advisory_xact_lock({int.from_bytes(b'pgmind')})"
LAYER_DIRECTORIES = ("plpython", "optional")

_INCLUDE_DIRECTIVE = re.compile(r"^[ \t]*-- include: (\S+)[ \t]*$", re.MULTILINE)
_GENERATE_DIRECTIVE = re.compile(r"^-- generate: (\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class Layer:
    """A SQL file that is installed only where the server has its extensions and Python modules."""

    name: str  # such as "plpython/embed"
    extensions: tuple[str, ...]
    imports: tuple[str, ...]


def list_layers() -> list[Layer]:
    """Returns every layer, with the requirements in its `-- extension:` and `-- imports:` directives."""
    return [
        Layer(
            name=f"{directory}/{path.stem}",
            extensions=(("plpython3u",) if directory == "plpython" else ())
            + _read_directive(path, "extension"),
            imports=_read_directive(path, "imports"),
        )
        for directory in LAYER_DIRECTORIES
        for path in sorted((SQL / directory).glob("*.sql"))
    ]


def build_release_script(version: str) -> str:
    """Returns the script that the current source files define for `version`."""
    layers = list_layers()
    layer_steps = "".join(
        f"if '{layer.name}' = any(enabled_layers) then\n"
        + "".join(map(_create_extension, layer.extensions))
        + f"{_execute_files(layer.name)}end if;\n"
        for layer in layers
    )
    adapter_steps = "".join(
        f"if exists (select from pg_available_extensions where name = '{path.parent.name}') then\n"
        f"{_execute_files(f'optional/{path.parent.name}/functions')}end if;\n"
        for path in sorted(SQL.glob("optional/*/functions"))
    )
    function_files = list_files("functions")
    view_dependents = [path for path in function_files if "views" in _read_directive(path, "requires")]
    return f"""do $release$
declare
    enabled_layers text[] := string_to_array(current_setting('pgmind.install_layers', true), ',');
    installed_version text;
begin
perform {LOCK};
if to_regprocedure('pgmind.version()') is not null then
    installed_version := pgmind.version();
end if;
{_execute_files("schema")}if installed_version is not null then
{_execute_files("optional/*/detach", "upgrade/detach_dependents", "upgrade/clear")}end if;
if installed_version <> '{version}' then
{"".join(map(_execute_migration, SQL.glob(f"migrations/{version}.sql")))}end if;
{_execute_files("types")}if installed_version is null then
{_execute_files("tables", "calibration")}end if;
begin
{"".join(execute_file(path) for path in function_files if path not in view_dependents)}\
{_execute_files("views")}{"".join(map(execute_file, view_dependents))}\
exception when ambiguous_function or invalid_function_definition then
{_execute_files("upgrade/report_dependents")}raise;
end;
if installed_version is not null then
{_execute_files("upgrade/reattach_dependents")}end if;
if current_setting('pgmind.install_as_extension', true) = 'on' then
{_execute_files("extension")}end if;
enabled_layers := enabled_layers || (select layers from pgmind._install);
{layer_steps}{adapter_steps}update pgmind._install set version = '{version}', layers = array(
    select name from unnest('{{{",".join(layer.name for layer in layers)}}}'::text[]) as name
    where name = any(enabled_layers)
) where only_row;
{_execute_files("grants", "optional/*/attach")}end
$release$;
"""


def execute_file(path: Path) -> str:
    """Returns a PL/pgSQL statement that executes the file.

    `-- generate: NAME` is replaced by the result of generate_sql in the module pgmind.install.NAME.
    """
    text = _GENERATE_DIRECTIVE.sub(
        lambda match: import_module(f"pgmind.install.{match[1]}").generate_sql(), read_source(path)
    )
    return _quote_file(path, text)


def read_source(path: Path) -> str:
    """Returns the file's text, with the Python modules that it includes."""
    return _INCLUDE_DIRECTIVE.sub(lambda match: _read_include(match[1]), path.read_text("utf-8"))


def _create_extension(name: str) -> str:
    # Azure checks the privilege to create an extension even if it exists, so IF NOT EXISTS would fail there.
    return (
        f"if not exists (select from pg_extension where extname = '{name}') then\n"
        f"create extension {name};\nend if;\n"
    )


def _execute_files(*names: str) -> str:
    return "".join(execute_file(path) for name in names for path in list_files(name))


def _execute_migration(path: Path) -> str:
    # A block executes one statement at a time. Otherwise Citus sends the whole file to the workers for each.
    return _quote_file(path, f"do $migration$\nbegin\n{path.read_text('utf-8')}end\n$migration$;\n")


def _quote_file(path: Path, text: str) -> str:
    return f"execute $file$\n-- {path.relative_to(ROOT).as_posix()}\n{text}$file$;\n"


def list_files(name: str) -> list[Path]:
    """Returns sql/NAME.sql, or the files under sql/NAME, in execution order. `name` may be a glob."""
    return sorted([*SQL.glob(f"{name}.sql"), *SQL.glob(f"{name}/**/*.sql")])


def _read_directive(path: Path, name: str) -> tuple[str, ...]:
    lines = re.findall(rf"^-- {name}: (.+)$", path.read_text("utf-8"), re.MULTILINE)
    return tuple(re.findall(r"[\w.]+", " ".join(lines)))


def _read_include(name: str) -> str:
    module = name.removeprefix("python/pgmind/")
    return (ROOT / name if module == name else _PACKAGE_DIRECTORY / module).read_text("utf-8").rstrip("\n")
