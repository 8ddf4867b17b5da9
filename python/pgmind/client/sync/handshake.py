# Generated from ../aio/handshake.py by `python -m tools.generate_sync_client`. Do not edit.
"""Checks a database's pgmind version and model, and installs pgmind on the embedded server."""

import psycopg

from pgmind import errors
from pgmind.client.concurrency import run_blocking
from pgmind.client.model_cache import ModelCache
from pgmind.client.sync.executor import Executor
from pgmind.install.version import check_version
from pgmind.results import Model


def open_database(executor: Executor, models: ModelCache) -> None:
    """Connects, and verifies the version, key and model. Closes the executor if that fails."""
    try:
        if models.is_embedded and not models.database_model and not _is_installed(executor, models):
            run_blocking(_install_embedded, models)
        get_model(executor, models)
    except BaseException:
        executor.close()
        raise


def get_model(executor: Executor, models: ModelCache) -> Model:
    """Returns the database's model from the cache. Raises ModelMismatch if the client expects another."""
    return models.check_model(models.database_model or fetch_model(executor, models))


def fetch_model(executor: Executor, models: ModelCache) -> Model:
    """Reads the database's model, and caches it."""
    try:
        # Without the key, because another version's login function may differ.
        check_version(executor.with_key(None).fetch_value("version", {}))
        [model] = executor.fetch_results("model", Model, {})
    except (psycopg.errors.InvalidSchemaName, psycopg.errors.UndefinedFunction) as error:
        raise errors.NotInstalled(
            "pgmind is not installed in this database", "Run `pgmind install` with the same DSN."
        ) from error
    except errors.PermissionDenied as error:
        raise errors.PermissionDenied(
            error.message,
            "Have an administrator grant this role pgmind_admin, or pgmind_agent if it uses a key.",
        ) from error
    models.database_model = model
    return model


def _is_installed(executor: Executor, models: ModelCache) -> bool:
    try:
        model = fetch_model(executor, models)
    except errors.NotInstalled, errors.VersionMismatch:
        return False
    return model.calibrated


def _install_embedded(models: ModelCache) -> None:
    from pgmind.install.installer import install

    install(None, model=models.source, progress=models.progress)
    models.database_model = None
