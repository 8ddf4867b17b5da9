"""Generates the Citus layer's shard code from the core's source, and chooses the functions to relay.

docs/citus.md states the conventions. Every name that the layer depends on is checked, so a rename fails
the build.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from pgmind.install import build
from pgmind.install.sql_source import Definition, Usage, list_objects, mask_prose, parse_definitions

# These follow the convention for a relay, but span spaces, read the catalog or need no key.
COORDINATOR_FUNCTIONS = frozenset(
    {"check", "forget_space", "_forget_space", "settings", "time_window", "instant", "_get_settings"}
)
# These read no table, but must run on every worker.
ALL_SHARD_FUNCTIONS = frozenset({"_measure_model_dimensions"})
# relays.sql replaces these, so their bodies in the core don't count.
REPLACED_FUNCTIONS = frozenset({"_prepare_index_build", "_refresh_views", "_restore_hnsw"})
# Created at run time, and copied by shards.sql.
HNSW_SCAN = "_scan_hnsw"
# A key names no space, so every node has this table, despite its space column.
AGENT_TABLE = "_agent"

_LAYER_DIRECTORY = build.SQL / "optional/citus"
_ALL_SPACES_TEST = re.compile(r"\bin_space is (not )?null\b")  # null then stands for all spaces
_ALL_SHARDS = "pgmind_cluster.list_shard_keys()"
# The coordinator plans each relayed call too, and has no shard tables. A setting keeps it out of the body.
_NO_INLINING = "set search_path = pg_catalog, pg_temp "


class BuildError(Exception):
    """The core's SQL breaks an assumption of the Citus layer."""


class CallGraph:
    """The core's functions, views and tables, with worker.sql's changes applied."""

    def __init__(self, files: Iterable[tuple[str, str | None]], worker_source: str) -> None:
        """`files` has the text of each source file, and the name of its optional layer."""
        self.definitions: dict[str, list[Definition]] = defaultdict(list)
        self.kinds: dict[str, str] = {}
        self.has_space: set[str] = set()
        for text, layer in files:
            for definition in parse_definitions(text, layer):
                if definition.name not in REPLACED_FUNCTIONS:
                    self.definitions[definition.name].append(definition)
            for name, kind, has_space in list_objects(text):
                self.kinds[name] = kind
                if has_space:
                    self.has_space.add(name)

        overrides = list(parse_definitions(worker_source, None))
        for override in overrides:
            if "returns" in override.signature:  # a function that only workers have
                self.kinds[override.name] = "function"
                self.definitions[override.name] = [override]
            else:
                self.check_names([override.name])
                signature = self.definitions[override.name][0].signature
                self.definitions[override.name] = [replace(override, signature=signature)]

        self.tables = {name for name, kind in self.kinds.items() if kind == "table"}
        sharded_tables = self.tables & self.has_space - {AGENT_TABLE}
        materialized_views = {name for name, kind in self.kinds.items() if kind == "materialized view"}
        self.public_views = [name for name, kind in self.kinds.items() if kind == "view" and name[0] != "_"]
        self.callees = {name: self._list_callees(name) for name in self.definitions}
        self.sharded_users = self._find_callers({*sharded_tables, HNSW_SCAN, *ALL_SHARD_FUNCTIONS})
        self.shard_bound = self.sharded_users | self._find_callers(
            {*self.tables, *materialized_views, *(override.name for override in overrides)}
        )
        self.global_functions = self._find_callers(
            name
            for name, (definition, *_) in self.definitions.items()
            if _ALL_SPACES_TEST.search(definition.body)
            or any(
                reference.usage is Usage.WRITE and reference.name in self.tables - sharded_tables
                for reference in definition.references
            )
        )

    def check_names(self, names: Iterable[str]) -> None:
        """Raises BuildError unless the source creates each of `names`."""
        if missing := sorted({*names} - {*self.kinds}):
            raise BuildError(
                f"the Citus layer uses {', '.join(missing)}, which sql/ doesn't create. "
                "Rename it in sql/optional/citus and pgmind.install.citus too."
            )

    def choose_relays(self) -> dict[str, str]:
        """Returns the functions to relay, each with the SQL expression that lists its target spaces."""
        relays: dict[str, str] = {}

        def list_coordinator_callees(name: str) -> Iterable[str]:
            if name not in self.definitions or (definition := self.definitions[name][0]).is_view:
                return ()
            if target_spaces := self._choose_target_spaces(definition):
                relays[name] = target_spaces
                if not find_spaces_parameter(definition):
                    return ()
            return self.callees[name]

        _find_reachable((name for name in self.definitions if name[0] != "_"), list_coordinator_callees)
        return relays

    def list_worker_names(self, relays: Iterable[str]) -> set[str]:
        """Returns everything that `relays` and the public views use, directly or indirectly."""
        return _find_reachable([*relays, *self.public_views], lambda name: self.callees.get(name, ()))

    def build_shard_definition(self, definition: Definition, is_relayed: bool) -> str:
        """Returns the statement that creates a shard's copy of `definition`."""
        body = definition.body
        for reference in reversed(definition.references):
            name, usage = reference.name, reference.usage
            if index_table := self._find_index_table(name):
                replacement = f"pgmind.{name}_<<{index_table}>>"
            elif name not in self.shard_bound or usage is Usage.TYPE:
                continue
            elif name in self.tables and usage is not Usage.READ:
                replacement = f"pgmind.{name}_<<{name}>>"
            elif usage is Usage.CALL:
                replacement = f"pgmind_shard.{name}"
            elif self.kinds[name] == "function":  # a regproc literal
                continue
            else:
                replacement = f"pgmind_shard.{name}()"
            body = body[: reference.start] + replacement + body[reference.end :]
        body = body.replace("nextval('pgmind._id')", "pgmind_shard._draw_id(current_setting('pgmind.space'))")
        header = definition.signature + definition.attributes
        if is_relayed and "search_path" not in header:
            header += _NO_INLINING
        return _format_function(definition.name, header, body)

    def _choose_target_spaces(self, definition: Definition) -> str | None:
        name, parameters = definition.name, definition.parameters
        if name in COORDINATOR_FUNCTIONS | self.global_functions or name not in self.sharded_users:
            return None
        if name[0] != "_":
            is_relayed = "security definer" in definition.attributes and ("space", "text") in parameters
            return f"array[${parameters.index(('space', 'text')) + 1}]" if is_relayed else None
        if name in ALL_SHARD_FUNCTIONS:
            return _ALL_SHARDS
        match parameters:
            case [] if re.search(r"returns\s+(void|setof|table)\b", definition.signature):
                return _ALL_SHARDS
            case [("in_space", "text"), *_]:
                return "array[$1]"
            case [("spaces", "text[]"), *_] if re.search(r"returns table \(\s*space ", definition.signature):
                return "$1"
            case [(_, type_name), *_] if type_name.removeprefix("pgmind.") in self.has_space:
                return None if self._has_spaceless_caller(name) else "array[($1).space]"
        return None

    def _has_spaceless_caller(self, name: str) -> bool:
        """Returns whether a public function without a `space` parameter, such as status, calls `name`."""
        return any(
            caller[0] != "_"
            and name in callees
            and ("space", "text") not in self.definitions[caller][0].parameters
            for caller, callees in self.callees.items()
        )

    def _list_callees(self, name: str) -> set[str]:
        return {
            self._find_index_table(reference.name) or reference.name
            for definition in self.definitions[name]
            for reference in definition.references
            if reference.usage is not Usage.TYPE
            and (reference.usage is Usage.CALL or self.kinds.get(reference.name) != "function")
        }

    def _find_index_table(self, name: str) -> str | None:
        """Returns the table whose name begins `name`, if that is a format string for an index's name."""
        if "%" not in name:
            return None
        return max((table for table in self.tables if name.startswith(table)), key=len, default=None)

    def _find_callers(self, names: Iterable[str]) -> set[str]:
        """Returns `names`, and everything that uses one of them directly or indirectly."""
        return _find_reachable(
            names, lambda name: (caller for caller, callees in self.callees.items() if name in callees)
        )


def find_spaces_parameter(definition: Definition) -> str | None:
    """Returns a public function's `spaces` parameter as $n."""
    if definition.name[0] == "_" or ("spaces", "text[]") not in definition.parameters:
        return None
    return f"${definition.parameters.index(('spaces', 'text[]')) + 1}"


def read_call_graph() -> CallGraph:
    """Returns the call graph of sql/, after checking that it has every name that the layer uses."""
    core_paths = [build.SQL / "schema.sql"]
    core_paths += [
        path for name in ("types", "tables", "functions", "views") for path in build.list_files(name)
    ]
    layer_paths = sorted(_LAYER_DIRECTORY.glob("functions/*.sql"))
    layer_source = "".join(path.read_text("utf-8") for path in layer_paths)
    worker_source = (_LAYER_DIRECTORY / "worker.sql").read_text("utf-8")

    graph = CallGraph(
        [
            *((build.read_source(path), None) for path in core_paths),
            *(
                (build.read_source(build.SQL / f"{layer.name}.sql"), layer.name)
                for layer in build.list_layers()
            ),
            # Indented, so that it contributes its names but no definitions.
            (layer_source.replace("\n", "\n "), None),
        ],
        worker_source,
    )
    source = layer_source + worker_source
    graph.check_names(re.findall(r"\bpgmind\.(_\w+)", mask_prose(source)))
    graph.check_names(re.findall(r"'pgmind\.(\w+)'::regproc", source))
    graph.check_names(
        [*COORDINATOR_FUNCTIONS, *ALL_SHARD_FUNCTIONS, *REPLACED_FUNCTIONS, HNSW_SCAN, AGENT_TABLE]
    )
    return graph


def generate_sql() -> str:
    """Returns the body of _list_generated_code in shards.sql."""
    graph = read_call_graph()
    relays = graph.choose_relays()
    worker_names = graph.list_worker_names(relays)

    rows: list[tuple[str | None, ...]] = []
    for name in sorted(graph.tables):
        # A shard has its own row type. This function is inlined, and gives its rows the table's type.
        header = f"() returns setof pgmind.{name} language sql stable "
        statement = _format_function(name, header, f"select * from pgmind.{name}_<<{name}>>")
        rows.append((name, None, statement, None, None))
    for name in graph.public_views:
        header = f"(text) returns setof pgmind.{name} language sql stable {_NO_INLINING}"
        statement = _format_function(
            name, header, f"select * from pgmind_shard.{name}() as v where v.space = $1"
        )
        rows.append((name, None, statement, None, None))
    for name in sorted(graph.shard_bound & {*graph.definitions}):
        for definition in graph.definitions[name]:
            copy = graph.build_shard_definition(definition, name in relays) if name in worker_names else None
            rows.append((name, definition.layer, copy, relays.get(name), find_spaces_parameter(definition)))
    return "values\n" + ",\n".join(f"({', '.join(map(_quote_value, row))})" for row in rows)


def _find_reachable(roots: Iterable[str], list_successors: Callable[[str], Iterable[str]]) -> set[str]:
    pending = list(roots)
    reached = set(pending)
    while pending:
        successors = {*list_successors(pending.pop())} - reached
        reached |= successors
        pending += successors
    return reached


def _format_function(name: str, header: str, body: str) -> str:
    return f"create or replace function pgmind_shard.{name}{header}as $copy${body}$copy$"


def _quote_value(value: str | None) -> str:
    return "null" if value is None else f"$value${value}$value$"
