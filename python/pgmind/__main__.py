"""The `pgmind` command's entry point."""

import atexit
import gc
import sys


def run() -> None:
    # Most objects in a short process are created by imports and live until it exits, so frequent garbage
    # collections, and the one at exit, only cost time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    match sys.argv[1:]:
        case ["hooks", "run", client_name]:  # a prompt waits for this command, so it bypasses click
            from pgmind.cli.hook_runner import run_hook
            from pgmind.integrations.hooks.clients import CLIENTS

            if client_name in CLIENTS:
                run_hook(client_name)

    from pgmind.cli import main

    main(prog_name="pgmind")


if __name__ == "__main__":
    run()
