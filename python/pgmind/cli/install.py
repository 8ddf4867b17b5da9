"""pgmind install, upgrade, uninstall and fetch-model."""

import shutil
from pathlib import Path

import click

from pgmind import __version__
from pgmind.cli.options import Target, json_option, with_target
from pgmind.cli.output import print_json, print_status, print_text
from pgmind.embedding import models
from pgmind.install import installer, schema
from pgmind.server import Server

_DIRECTORY = click.Path(file_okay=False, path_type=Path)
_model_option = click.option(
    "--model", metavar="NAME|DIRECTORY", help="The embedding model.  [default: all-MiniLM-L6-v2]"
)


@click.command()
@_model_option
@click.option("--model-location", metavar="DIRECTORY", help="Where the model's files are on the server.")
@click.option("--plpython/--no-plpython", default=True, help="Use PL/Python where the server allows it.")
@click.option("--sql", "as_sql", is_flag=True, help="Only print a script that installs or upgrades.")
@click.option("--extension", type=_DIRECTORY, help="Write the files for CREATE EXTENSION to this directory.")
@click.option("--layer", "layers", multiple=True, help="With --sql or --extension, a layer to include.")
@json_option
@with_target
def install(
    target: Target,
    model: str | None,
    model_location: str | None,
    plpython: bool,
    as_sql: bool,
    extension: Path | None,
    layers: tuple[str, ...],
    as_json: bool,
) -> None:
    """Install pgmind in a database that has pgvector. Running it again adds the layers that it lacks."""
    if (model and (as_sql or extension)) or (extension and (as_sql or model_location)):
        raise click.UsageError("These options don't go together. Set the model afterwards, with `install`.")
    if as_sql:
        script = schema.build_install_script(layers, location=model_location)
        click.echo(f"set client_encoding = 'UTF8';\n{script}".encode())
    elif extension:
        extension.mkdir(parents=True, exist_ok=True)
        for name, text in schema.build_extension_files(layers).items():
            (extension / name).write_text(text, "utf-8")
        print_text("Wrote the files. Now run: create extension pgmind cascade;")
    elif layers:
        raise click.UsageError("--layer goes with --sql or --extension. An install finds its own layers.")
    else:
        installation = installer.install(
            target.dsn, model=model, location=model_location, plpython=plpython, progress=print_status
        )
        (print_json if as_json else _print_installation)(installation)


def _print_installation(installation: installer.Installation) -> None:
    state = "now installed" if installation.created else "already installed"
    print_text(f"pgmind {installation.version} is {state}, with {installation.model}.")
    if installation.in_database:
        print_text("The database embeds text itself: any SQL client can send plain text.")
    else:
        print_text("The Python client embeds text. A SQL call without one works by keyword.")


@click.command()
@click.option("--reapply", is_flag=True, help="Recreate the functions, views and grants.")
@click.option("--runtime", is_flag=True, help="Also update the embedded server's Postgres and pgvector.")
@with_target
def upgrade(target: Target, reapply: bool, runtime: bool) -> None:
    """Bring the database to this package's version, in one transaction."""
    if runtime:
        if target.dsn is not None:
            raise click.UsageError("--runtime applies only to the embedded server. Leave out the DSN.")
        changes = ", ".join(
            f"{name} {version}" for name, version in installer.update_runtime(print_status).items()
        )
        print_text(f"Updated to {changes}." if changes else "The channel has no newer Postgres or pgvector.")
    old_version = installer.upgrade(target.dsn, reapply=reapply, progress=print_status)
    print_text(
        f"pgmind {old_version} is up to date."
        if old_version == __version__
        else f"Upgraded pgmind {old_version} to {__version__}."
    )


@click.command()
@click.option("--drop-memories", is_flag=True, help="Uninstall even if that deletes memories.")
@with_target
def uninstall(target: Target, drop_memories: bool) -> None:
    """Remove pgmind from the database, unless it holds memories or other objects depend on it."""
    installer.uninstall(
        Server().start(print_status) if target.dsn is None else target.dsn, drop_memories=drop_memories
    )
    print_text("pgmind is no longer in this database.")


@click.command()
@click.argument("output_directory", metavar="DIRECTORY", type=_DIRECTORY)
@_model_option
def fetch_model(output_directory: Path, model: str | None) -> None:
    """Write the model's files to DIRECTORY, which `install --model-location` can then name."""
    shutil.copytree(models.fetch(model or models.DEFAULT, print_status), output_directory, dirs_exist_ok=True)
    output_directory.chmod(0o755)
