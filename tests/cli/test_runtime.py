"""The embedded server's programs, installed and updated from a local conda channel of tiny packages."""

import io
import json
import platform
import sys
import tarfile

import pytest

from pgmind.server import Server, ServerError, runtime


@pytest.fixture
def add_package(tmp_path, monkeypatch):
    directory, records = tmp_path / "channel" / "noarch", {}
    directory.mkdir(parents=True)
    monkeypatch.setenv("PGMIND_CHANNEL", directory.parent.as_uri())
    monkeypatch.setenv("PGMIND_RUNTIME", str(tmp_path / "runtime"))
    monkeypatch.setattr(runtime, "PACKAGES", ("pgvector",))

    def add(name, version):
        record = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": "noarch"}
        program = "bin/python" if name == "postgresql" else f"bin/{name}"
        files = {
            "info/index.json": json.dumps(record),
            "info/files": program,
            program: f"#!/bin/sh\n#{version}",
        }
        path = directory / f"{name}-{version}-0.tar.bz2"
        with tarfile.open(path, "w:bz2") as archive:
            for file_name, text in files.items():
                entry = tarfile.TarInfo(file_name)
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        records[path.name] = record
        (directory / "repodata.json").write_text(json.dumps({"packages": records}))
        return path

    add("pgvector", "0.8.0")
    add("pgvector", "0.8.1")
    return add


def truncate_file(path):
    content = path.read_bytes()
    path.write_bytes(content[:100])
    return content


def test_failed_download_is_explained_and_next_run_restarts(add_package, tmp_path):
    package, prefix = add_package("postgresql", "18.0"), Server(tmp_path).bin.parent
    content = truncate_file(package)
    with pytest.raises(ServerError, match="first run needs to reach conda-forge"):
        runtime.install(prefix, "18", print)

    prefix.mkdir(exist_ok=True)
    (prefix / "half-written").touch()
    package.write_bytes(content)
    runtime.install(prefix, "18", print)
    assert (prefix / "bin" / "python").exists()
    assert (prefix / "bin" / "pgvector").read_text().endswith("0.8.1")
    assert not (prefix / "half-written").exists()


def test_update_switches_to_newest_minor_release_atomically(add_package, tmp_path):
    server = Server(tmp_path)
    add_package("postgresql", "18.0")
    first_prefix = server.bin.parent
    runtime.install(first_prefix, "18", print)
    add_package("postgresql", "19.0")
    assert runtime.update(first_prefix, "18", print) == {}

    package = add_package("pgvector", "0.8.10")
    content = truncate_file(package)
    with pytest.raises(ServerError):
        runtime.update(first_prefix, "18", print)
    assert server.bin.parent == first_prefix

    package.write_bytes(content)
    assert runtime.update(first_prefix, "18", print) == {"pgvector": "0.8.10"}
    assert (server.bin / "pgvector").read_text().endswith("0.8.10")
    assert (first_prefix / "bin" / "pgvector").read_text().endswith("0.8.1")

    add_package("postgresql", "18.1")
    assert runtime.update(server.bin.parent, "18", print) == {"postgresql": "18.1"}
    assert (server.bin / "python").read_text().endswith("18.1")
    assert not first_prefix.exists()


@pytest.mark.parametrize(("version", "machine"), [("15.1", "x86_64"), ("13.6", "arm64")])
def test_unsupported_mac_is_named(tmp_path, monkeypatch, version, machine):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(platform, "mac_ver", lambda: (version, None, machine))
    with pytest.raises(ServerError, match=f"Apple silicon and macOS 14 or later.*{version} on {machine}"):
        runtime.install(tmp_path / "postgres-18", "18", print)
