"""pgmind backup create and pgmind backup restore."""

from pathlib import Path

import click

from pgmind.cli.options import Target, with_target
from pgmind.cli.output import print_status, print_text
from pgmind.install.backup import Manifest, create_backup
from pgmind.install.connection import open_transaction, require_admin
from pgmind.server import Server


@click.group()
def backup() -> None:
    """Back up or restore every space, with keys, settings and the audit log."""


@backup.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@with_target
def create(target: Target, file: Path) -> None:
    """Write one snapshot of the whole database to FILE, readable by you alone."""
    dsn = Server().start(print_status) if target.dsn is None else target.dsn
    with open_transaction(dsn) as conn:
        require_admin(conn)
    print_text(f"Backed up {_format_counts(create_backup(dsn, file))} to {file}.")


@backup.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@with_target
def restore(target: Target, file: Path) -> None:
    """Restore FILE, in one transaction, into a new home or a database that holds no memories."""
    from pgmind.install.restore import restore_backup

    manifest = restore_backup(target.dsn, file, print_status)
    print_text(f"Restored {_format_counts(manifest)}, as of {manifest.created_at}.")


def _format_counts(manifest: Manifest) -> str:
    memories = "memory" if manifest.memory_count == 1 else "memories"
    spaces = "space" if manifest.space_count == 1 else "spaces"
    return f"{manifest.memory_count:,} {memories} in {manifest.space_count:,} {spaces}"
