"""What a bundle tells Flink, read from Beam's real container."""

import json

from flink.cluster import HERE, PATIENCE, QUIET_BEAM, run_python

UPDATES = """
for group, n in (a, 300), (b, -2**40):
    group.counter('rows').inc(n)
    group.add_group('kind', 'late').meter('rate', 30).mark_event(abs(n))
    group.distribution('sizes').update(n)
    group.distribution('sizes').update(7)
"""


def bundles(daemon, *statements, **env):
    script = HERE / "jobs/bundles.py"
    done = run_python(QUIET_BEAM, script, *statements, env={**daemon.env, **env}, timeout=PATIENCE)
    assert done.stderr == ""
    return [json.loads(line) for line in done.stdout.splitlines()]


def by_name(report):
    return {key.split()[0]: value for key, value in report.items()}


def test_two_functions_of_one_operator_report_what_stock_pyflink_does(daemon):
    ours, stock = (bundles(daemon, UPDATES, UPDATES, **env) for env in ({}, {"STOCK": "1"}))
    assert by_name(stock[0]["end"])["sizes"] == [4, 314 - 2**40, -(2**40), 300]
    for mine, theirs in zip(ours, stock, strict=True):
        assert {k: v for k, v in mine["end"].items() if "udfmetrics" not in k} == theirs["end"]


def test_a_bundle_reports_only_what_it_has_changed(daemon):
    reports = bundles(
        daemon,
        "level = a.gauge('level', 5); a.counter('rows').inc(); a.counter('idle')",
        "a.counter('rows').inc(2)",
        "pass",
        "level.set(-6); b.counter('rows').inc(4)",
        "a.counter('rows').inc(8)",
    )
    ends = [by_name(report["end"]) for report in reports]
    markers = [[name for name in end if name.startswith("udfmetrics")] for end in ends]
    assert markers == [["udfmetrics_mirror_0"], [], [], ["udfmetrics_mirror_1"], []]
    assert [{k: v for k, v in end.items() if "udfmetrics" not in k} for end in ends] == [
        {"level": 5, "rows": 1, "idle": 0},
        {"rows": 2},
        {},
        {"level": -6, "rows": 4},
        {"rows": 8},
    ]


def test_a_report_in_the_middle_of_a_bundle_repeats_nothing(daemon):
    early = by_name(bundles(daemon, UPDATES, "pass")[1]["early"])
    assert (early["rows"], early["rate"], early["sizes"][0]) == (0, 0, 0)


def test_a_bundle_that_beam_gives_no_container_does_not_fail(daemon):
    lose_it = "import apache_beam.runners.worker.statesampler as s; s.set_current_tracker(None)"
    assert by_name(bundles(daemon, "a.counter('rows').inc()", lose_it)[1]["end"])["rows"] == 0
