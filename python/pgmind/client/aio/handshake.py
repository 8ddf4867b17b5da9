"""Checks a database's pgmind version and model, and installs pgmind on the embedded server."""

import psycopg

from pgmind import errors
from pgmind.client.aio.executor import AsyncExecutor
from pgmind.client.concurrency import run_blocking_async
from pgmind.client.model_cache import ModelCache
from pgmind.install.version import check_version
from pgmind.results import Model


async def open_database(executor: AsyncExecutor, models: ModelCache) -> None:
    """Connects, and verifies the version, key and model. Closes the executor if that fails."""
    try:
        if models.is_embedded and not models.database_model and not await _is_installed(executor, models):
            await run_blocking_async(_install_embedded, models)
        await get_model(executor, models)
    except BaseException:
        await executor.close()
        raise


async def get_model(executor: AsyncExecutor, models: ModelCache) -> Model:
    """Returns the database's model from the cache. Raises ModelMismatch if the client expects another."""
    return models.check_model(models.database_model or await fetch_model(executor, models))


async def fetch_model(executor: AsyncExecutor, models: ModelCache) -> Model:
    """Reads the database's model, and caches it."""
    try:
        # Without the key, because another version's login function may differ.
        check_version(await executor.with_key(None).fetch_value("version", {}))
        [model] = await executor.fetch_results("model", Model, {})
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


async def _is_installed(executor: AsyncExecutor, models: ModelCache) -> bool:
    try:
        model = await fetch_model(executor, models)
    except errors.NotInstalled, errors.VersionMismatch:
        return False
    return model.calibrated


def _install_embedded(models: ModelCache) -> None:
    from pgmind.install.installer import install

    install(None, model=models.source, progress=models.progress)
    models.database_model = None
