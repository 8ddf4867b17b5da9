"""The imports that the documentation shows."""

import inspect
import subprocess
import sys

import pgmind


def test_documented_modules_import():
    code = """
import pgmind.reembed, pgmind.rerank
from pgmind import migration
from pgmind.server import Server
exports = pgmind.reembed.reembed, pgmind.reembed.abandon, pgmind.rerank.Reranker, migration.upgrade
print(*map(callable, exports))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True"] * 4


def test_every_exported_name_resolves_and_functions_have_signatures():
    exports = [getattr(pgmind, name) for name in pgmind.__all__]
    for function in filter(inspect.isfunction, exports):
        assert list(inspect.signature(function).parameters) == ["dsn", "key", "space", "model", "progress"]
