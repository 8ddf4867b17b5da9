"""Maintenance by a real pg_cron, on a cluster made from the programs in PGMIND_TEST_CRON_BIN."""

import os
import re
import time
from pathlib import Path

import pytest

from pgmind.install import installer
from tests.support.deploying import run_cluster, run_query
from tests.support.manual import ROOT


@pytest.fixture(params=["connections", "background workers"])
def server(request):
    if not (programs := os.environ.get("PGMIND_TEST_CRON_BIN")):
        pytest.skip("needs PGMIND_TEST_CRON_BIN, a Postgres with pgvector and pg_cron: see docs/testing.md")
    settings = ["shared_preload_libraries=pg_cron", "cron.host=$PWD"]  # the socket directory
    settings.append(f"cron.use_background_workers={request.param != 'connections'}")
    with run_cluster(Path(programs), settings=settings) as cluster:
        run_query(cluster.dsn, "create extension pg_cron")
        yield cluster


def wait_for_maintenance(server, dsn):
    run_query(dsn, "select pgmind.store('The fax machine is broken', 'test', created_at => '2001-01-01')")
    run_query(server.dsn, "select cron.alter_job(jobid, '1 second') from cron.job")
    outcomes = """
        select jobname, status, return_message from cron.job
        join cron.job_run_details using (jobid) where end_time is not null
    """
    jobs = {name for (name,) in run_query(server.dsn, "select jobname from cron.job")}
    while {name for name, _, _ in run_query(server.dsn, outcomes)} != jobs:
        time.sleep(0.2)
    assert [outcome for outcome in run_query(server.dsn, outcomes) if outcome[1] != "succeeded"] == []
    while run_query(dsn, "select dormant from pgmind.memories") != [(True,)]:
        time.sleep(0.2)


def test_install_schedules_maintenance_and_uninstall_unschedules_it(server):
    installer.install(server.dsn, plpython=False)
    schedules = "select jobname, schedule from cron.job order by 1"
    assert run_query(server.dsn, schedules) == [("pgmind", "* * * * *"), ("pgmind-history", "0 3 * * *")]
    wait_for_maintenance(server, server.dsn)
    installer.uninstall(server.dsn, drop_memories=True)
    assert run_query(server.dsn, schedules) == []


def test_documented_job_maintains_another_database(server):
    dsn = server.create_database("yourdb")
    installer.install(dsn, plpython=False)
    (statement,) = re.findall(r"`(select cron\..+?)`", (ROOT / "docs/maintenance.md").read_text("utf-8"))
    run_query(server.dsn, statement)
    wait_for_maintenance(server, dsn)
