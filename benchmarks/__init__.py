"""Benchmarks, each run as `python -m benchmarks.GROUP.NAME --data PATH`."""
