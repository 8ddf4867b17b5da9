"""Release steps for maintainers: `python -m tools.release`. See docs/releasing.md."""

import hashlib
import textwrap

import click
import psycopg

import pgmind
from pgmind.embedding import models
from pgmind.install.build import SQL, build_release_script

DIST = SQL / "dist"
CHECKSUMS = DIST / "SHA256SUMS"


@click.group()
def main() -> None:
    """Prepare a release."""


def find_problems() -> list[str]:
    """Returns a message for each script in sql/dist that differs from its hash or from its source files."""
    expected = {name: digest for digest, name in map(str.split, CHECKSUMS.read_text("utf-8").splitlines())}
    actual = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in DIST.glob("*.sql")}
    problems = [
        f"sql/dist/{name} does not match SHA256SUMS: a released script must not change"
        for name in sorted({name for name, _ in expected.items() ^ actual.items()})
    ]
    version = pgmind.__version__
    script = DIST / f"{version}.sql"
    if script.exists() and script.read_bytes() != build_release_script(version).encode():
        problems.append(f"the source files changed after {version} was built: raise the version")
    return problems


@main.command("check")
def check_scripts() -> None:
    """Verify the scripts in sql/dist."""
    if problems := find_problems():
        raise click.ClickException("\n".join(problems))


@main.command("build")
@click.pass_context
def build_script(context: click.Context) -> None:
    """Write this version's script to sql/dist, and pin its hash."""
    context.invoke(check_scripts)
    path = DIST / f"{pgmind.__version__}.sql"
    if not path.exists():
        script = build_release_script(pgmind.__version__).encode()
        path.write_bytes(script)
        with CHECKSUMS.open("a", encoding="utf-8") as checksums:
            checksums.write(f"{hashlib.sha256(script).hexdigest()}  {path.name}\n")


@main.command("calibration")
@click.argument("dsn")
def write_calibration(dsn: str) -> None:
    """Write sql/calibration.sql from a new database that embeds text with the default model."""
    with psycopg.connect(dsn) as conn:
        conn.execute(
            "select pgmind.register_model(name, dimensions, location => location) from pgmind.model()"
        )
        ((centroid, query_centroid, unrelated, related),) = conn.execute(
            "select centroid::real[], query_centroid::real[], unrelated, related"
            " from pgmind._model where name = %s",
            [models.DEFAULT],
        )

    def format_vector(values: list[float]) -> str:
        return textwrap.fill(", ".join(f"{value:.6f}" for value in values), 116)

    (SQL / "calibration.sql").write_text(
        "-- The default model's calibration, so that an install does not need to run the model.\n"
        "-- Written by `python -m tools.release calibration`.\n\n"
        f"update pgmind._model set unrelated = {unrelated:.6f}, related = {related:.6f}, centroid = '[\n"
        f"{format_vector(centroid)}\n]', query_centroid = '[\n{format_vector(query_centroid)}\n]'\n"
        "where is_current;\n",
        "utf-8",
    )


if __name__ == "__main__":
    main()
