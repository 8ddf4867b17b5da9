"""The script builder and the released scripts."""

import ast
import re

import pytest
from click.testing import CliRunner
from tools import release

import pgmind
from pgmind.install import build, schema

PLPYTHON_BODY = re.compile(r"language plpython3u[^$]*(\$\w*\$)(.*?)\1", re.DOTALL)


def test_script_contains_every_source_file_once():
    script = build.build_release_script(pgmind.__version__)
    expected = [
        path.relative_to(build.SQL).as_posix()
        for path in build.SQL.rglob("*.sql")
        if path.parent.name != "dist"
        and path.name not in ("uninstall.sql", "worker.sql")
        and (path.parent.name != "migrations" or path.stem == pgmind.__version__)
    ]
    assert sorted(re.findall(r"^-- sql/(\S+\.sql)$", script, re.MULTILINE)) == sorted(expected)


def test_script_inlines_included_modules():
    script = schema.build_install_script(["plpython/embed"])
    assert (build.ROOT / "python/pgmind/embedding/embedder.py").read_text() in script
    assert not re.search(r"^-- include:", script, re.MULTILINE)


def test_plpython_bodies_parse_as_python_3_11():
    script = build.build_release_script(pgmind.__version__)
    bodies = [body for _, body in PLPYTHON_BODY.findall(script)]
    assert len(bodies) == script.count("language plpython3u") > 0
    for body in bodies:
        ast.parse(body, feature_version=(3, 11))


def test_layer_declares_its_requirements():
    embed = next(layer for layer in build.list_layers() if layer.name == "plpython/embed")
    assert embed.extensions == ("plpython3u",)
    assert "onnxruntime" in embed.imports


def test_unknown_layer_is_refused():
    with pytest.raises(ValueError, match=r"no such layer: plperl\n.* plpython/embed, "):
        schema.build_install_script(["plperl"])


def test_released_scripts_match_their_hashes_and_sources():
    assert release.find_problems() == []


def test_first_release_keeps_its_hash():
    pinned = "4ed46e8f6013a4577769bbfe49323365590dd1de796f95d61b005dc16df3966c  0.1.0.sql"
    assert release.CHECKSUMS.read_text().splitlines()[0] == pinned


def test_edits_after_a_build_are_detected(tmp_path, monkeypatch):
    (tmp_path / "SHA256SUMS").touch()
    monkeypatch.setattr(release, "DIST", tmp_path)
    monkeypatch.setattr(release, "CHECKSUMS", tmp_path / "SHA256SUMS")
    assert CliRunner().invoke(release.main, ["build"]).exit_code == 0
    assert release.find_problems() == []

    monkeypatch.setattr(release, "build_release_script", lambda version: "edited")
    assert "raise the version" in CliRunner().invoke(release.main, ["build"]).output
    (tmp_path / f"{pgmind.__version__}.sql").write_text("edited")
    assert "must not change" in CliRunner().invoke(release.main, ["check"]).output
