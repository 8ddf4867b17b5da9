import json

import pytest
from click.testing import CliRunner

from pgmind import cli


@pytest.fixture
def run_cli(bare_dsn):
    """Runs a command in this process, and checks its exit status. It parses the output of --json."""

    def run_cli(*arguments, status=0, input=None, **environment):
        environment = {"PGMIND_DSN": bare_dsn, "PGMIND_STANDBY_SECONDS": "0", **environment}
        result = CliRunner().invoke(
            cli.main, list(map(str, arguments)), input, environment, False, color=True
        )
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments and not status else result

    return run_cli
