"""One daemon for the host, on the port and with the narrow settings of Flink's reporter block."""

import pytest

from flink.cluster import PATIENCE
from flink.probe import Probe
from support.daemon import ROOT
from support.waiting import free_port, wait_for

PORT = free_port()
CONFIG = f"""
{(ROOT / "config/examples/deltastream.yaml").read_text().replace("Slots: 2", "Slots: 1")}
metrics.reporter.prom.port: {PORT}
metrics.reporter.prom.filter.excludes: "*:hidden"
metrics.reporter.prom.scope.variables.excludes: >-
  host;tm_id;task_id;task_name;task_attempt_id;task_attempt_num;subtask_index;operator_id
metrics.reporter.prom.scope.variables.additional: "env:test,host:pod"
"""
LABELS = {"job_id", "job_name", "operator_name", "env", "host"}


@pytest.fixture(scope="module")
def cluster(clusters):
    settings = {"metrics.reporter.prom.port": None}
    return clusters.get(CONFIG, daemon_settings=settings, one_daemon=True)


@pytest.fixture(scope="module")
def probe(cluster, java_functions):
    probe = Probe(cluster, "--java", "Awkward", "ParseValue", python_args=["-j", java_functions])
    probe.run(
        "kept = group.add_group('deltastream_udf')\n"
        "kept.add_group('zone', 'a').counter('rows').inc(3); kept.counter('hidden').inc()\n"
        "kept.gauge('level', lambda: 4); group.counter('elsewhere').inc()"
    )
    yield probe
    probe.job.cancel()


def test_only_the_chosen_group_is_served_and_each_setting_applies_once(probe):
    daemon = probe.cluster.daemons[0]
    assert daemon.port == PORT
    wait_for(lambda: daemon.scrape().value("deltastream_udf_myCounter") == 2, 60, 0.1)
    wait_for(lambda: len(probe.job.shown_in_web_ui("rows")) == 2, 60, 0.2)
    wait_for(lambda: daemon.scrape().value("deltastream_udf_zone_rows", job_id=probe.job.id) == 6)

    scrape = probe.cluster.scrape()
    names = ["myCounter", "myMeter", "myMeter_count", "myGauge", "zone_rows", "level"]
    assert sorted(name for name, _ in scrape.samples) == sorted(
        f"deltastream_udf_{name}" for name in names
    )
    for name, labels in scrape.samples:
        assert dict(labels).keys() == LABELS | ({"zone"} if "zone" in name else set())
        assert labels >= {("env", "test"), ("host", "pod")}
    assert scrape.value("deltastream_udf_level") == 4


def test_attempts_are_told_apart_though_their_variables_are_excluded(probe):
    daemon = probe.cluster.daemons[0]
    probe.begin("raise ValueError('on purpose')", copies=1)
    wait_for(probe.job.failures, PATIENCE, 0.2)
    wait_for(lambda: daemon.scrape().value("deltastream_udf_level") is None)
    probe.run(
        "kept = group.add_group('deltastream_udf')\n"
        "kept.add_group('zone', 'a').counter('rows').inc(2); kept.gauge('level', lambda: 9)"
    )

    def totals():
        rows = daemon.scrape().value("deltastream_udf_zone_rows", job_id=probe.job.id)
        assert rows in (6, 8, 10)
        return rows == 10

    wait_for(totals, 60)
    wait_for(lambda: daemon.scrape().value("deltastream_udf_level") == 9)
    probe.job.cancel()
    wait_for(lambda: daemon.scrape().value("deltastream_udf_level") is None)
    assert totals()
