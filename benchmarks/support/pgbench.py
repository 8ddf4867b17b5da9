"""Runs weighted pgbench scripts, and returns the latency of each call."""

import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

WARM_UP = 3  # seconds; a new connection plans its queries first


@dataclass(frozen=True)
class Call:
    script: str
    ended: float  # seconds since the epoch
    milliseconds: float


@dataclass
class Pgbench:
    program: str
    dsn: str
    script_directory: Path
    variables: Mapping[str, int]
    errors: list[str] = field(default_factory=list)

    def run(self, weights: Mapping[str, int], clients: int, seconds: int) -> list[Call]:
        command = [self.program, "--no-vacuum", "--protocol=prepared", "--log", "--failures-detailed"]
        command += [f"--client={clients}", f"--time={seconds}"]
        command += [f"--define={name}={value}" for name, value in self.variables.items()]
        command += [
            f"--file={self.script_directory / name}.pgbench@{weight}" for name, weight in weights.items()
        ]
        with tempfile.TemporaryDirectory() as directory:
            done = subprocess.run([*command, self.dsn], cwd=directory, capture_output=True, text=True)
            lines = [
                line.split() for log in Path(directory).iterdir() for line in log.read_text().splitlines()
            ]
        if done.returncode:  # an error ends its client
            self.errors += [line for line in done.stderr.splitlines() if "error" in line] or [done.stderr]
        self.errors += [line[2] for line in lines if not line[2].isdecimal()]  # such as "deadlock"
        return [
            Call(list(weights)[int(script)], int(second) + int(fraction) / 1e6, int(taken) / 1000)
            for _, _, taken, script, second, fraction in lines
            if taken.isdecimal()
        ]

    def run_warm(self, weights: Mapping[str, int], clients: int, seconds: int) -> list[Call]:
        warm = time.time() + WARM_UP
        return [
            call for call in self.run(weights, clients, WARM_UP + seconds) if 0 < call.ended - warm <= seconds
        ]
