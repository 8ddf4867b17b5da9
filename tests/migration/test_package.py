"""The built package, away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pgmind

ROOT = Path(__file__).parents[2]


def test_the_wheel_installs_the_schema_and_recalls(tmp_path, empty_dsn):
    def run(*command, **options):
        return subprocess.check_output(list(map(str, command)), cwd=tmp_path, text=True, **options)

    # The wheel is built from the source archive, so both are checked. Its dependencies are this Python's.
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob(f"pgmind-{pgmind.__version__}-*.whl")
    site = tmp_path / "site 100%"
    run(sys.executable, "-m", "installer", "--destdir", site, "--no-compile-bytecode", wheel)
    package = next(site.rglob("py.typed")).parent
    environment = {**os.environ, "PYTHONPATH": str(package.parent), "PGMIND_DSN": empty_dsn}
    command = next(site.rglob("bin/pgmind"))

    where = (
        "from pgmind.install import build, schema;schema.build_install_script(['plpython']); print(build.SQL)"
    )
    assert run(sys.executable, "-c", where, env=environment).strip() == str((package / "sql").resolve())
    run(command, "install", env=environment)
    run(command, "store", "The cat sleeps on the sofa", "--source", "test", env=environment)
    (hit,) = json.loads(run(command, "recall", "where does the kitten nap?", "--json", env=environment))
    assert hit["content"] == "The cat sleeps on the sofa"
