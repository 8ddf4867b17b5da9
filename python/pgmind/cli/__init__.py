"""The command line. `main` is loaded on first use, so that a hook can use the daemon without click."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pgmind.cli.commands import COMMANDS, main
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pgmind.cli import commands

        return getattr(commands, name)


__all__ = ["COMMANDS", "main"]
