"""The daemon next to Flink's own Prometheus reporter."""

import math
import re

import pytest

from flink.conftest import AS_FLINK
from flink.probe import Probe
from support.daemon import ROOT
from support.scrape import OPERATOR
from support.waiting import wait_for, wait_until_equal

# Flink's metrics that move on an idle cluster, so that only their presence can be compared.
MOVING = re.compile(
    "Status_JVM|Status_Flink_Memory|PerSecond|[tT]ime(Ms)?$|_time|TimeMs|[mM]ailbox|Lag$|Watermark"
)
LINGER = 3


@pytest.fixture(scope="module")
def probe(cluster, java_functions):
    probe = Probe(cluster, "--java", "Awkward", "ParseValue", python_args=["-j", java_functions])
    probe.start().run(
        "group.add_group('region', 'us-east-1').counter('requests').inc(3)\n"
        "group.gauge('depth', lambda: 4); group.meter('beat').mark_event()"
    )
    wait_for(lambda: len(probe.job.shown_in_web_ui("depth")) == 2, 60, 0.2)
    yield probe
    probe.job.cancel()


@pytest.fixture
def reconfigure(cluster, cleanup):
    """Restarts the daemons with other settings, until the end of the test."""

    def restart(settings):
        for daemon in cluster.daemons:
            daemon.settings.update(settings)
            daemon.restart()

    cleanup.callback(restart, {**AS_FLINK, "udfmetrics.linger": None})
    return restart


def departs(name, flinks_value):
    """Whether docs/flink.md says that we leave this series out."""
    no_number = flinks_value == 0 and name.endswith(("_word", "lastCheckpointExternalPath"))
    return no_number or "_udfmetrics_mirror_" in name


def differences(node):
    theirs, ours = node.flink_scrape(), node.daemon.scrape()
    assert len(theirs.samples) > 30
    found = []
    for key, value in theirs.samples.items():
        name, our_value = key[0], ours.samples.get(key)
        if departs(name, value):
            assert our_value is None
        elif our_value is None or ours.types.get(name) != theirs.types.get(name):
            found.append((name, "missing, or of another type"))
        elif MOVING.search(name) or name.endswith(("_beat", "_myMeter")):
            continue
        elif our_value != value and not (math.isnan(our_value) and math.isnan(value)):
            found.append((name, value, our_value))
    return found


def test_every_series_of_flinks_reporter_is_ours_too(probe):
    for node in (probe.cluster.job_manager, *probe.cluster.task_managers):
        # The two scrapes are not at one instant, so a difference may need a second look.
        wait_until_equal(lambda node=node: differences(node), [], 60)
    theirs = probe.cluster.task_managers[0].flink_scrape()
    assert theirs.value(OPERATOR + "region_requests", region="us_east_1") == 3
    assert theirs.value(OPERATOR + "awk_ward_sizes_count") == 2
    assert theirs.value(OPERATOR + "awk_ward_zone_falling") == -2
    assert "udfmetrics_mirror_" in (ROOT / "docs/flink.md").read_text()


def test_by_default_no_name_is_on_both_ports(probe, reconfigure):
    reconfigure(dict.fromkeys(AS_FLINK))
    node = probe.cluster.task_managers[0]
    wait_for(lambda: node.daemon.scrape().value("deltastream_udf_myCounter") == 2)
    wait_for(lambda: node.daemon.scrape().value("region_requests", job_id=probe.job.id) == 3)
    ours, theirs = node.daemon.scrape(), node.flink_scrape()
    assert not {name for name, _ in ours.samples} & {name for name, _ in theirs.samples}


def test_no_series_of_a_cancelled_job_outlives_the_linger_time(probe, reconfigure):
    reconfigure({"udfmetrics.linger": f"{LINGER} s"})
    wait_for(lambda: probe.values("depth") == [4, 4] and probe.values("awk_ward_flag") == [1, 1])
    probe.job.cancel()
    wait_for(lambda: not probe.values("depth"))
    for daemon in probe.cluster.daemons:
        wait_for(lambda d=daemon: probe.job.id not in d.scrape().text, LINGER + 15, 0.3)
