"""udfmetrics inside real Flink, against stock PyFlink and Flink's own Prometheus reporter.

`make flink` builds what it needs.
"""

from __future__ import annotations

import statistics
import subprocess
import tempfile
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from bench.report import Row, print_rows
from flink.cluster import (
    HERE,
    LOOPBACK_FACTORY,
    OUR_FACTORY,
    PLUGIN,
    PYTHON,
    Cluster,
    build_jar,
    flink_home,
    python_without_udfmetrics,
)
from flink.probe import Probe
from support.daemon import Daemon, cpu_seconds
from support.waiting import free_port, wait_for

CONFIG = f"taskmanager.numberOfTaskSlots: 4\nmetrics.reporter.prom.factory.class: {OUR_FACTORY}\n"
CALLS = {  # the statement, and the target
    "inc()": ("counter.inc()", 10),
    "mark_event()": ("meter.mark_event()", 10),
    "update(v)": ("distribution.update(1234)", 8),
}
TIME_CALLS = f"""
import timeit
setup = "counter = group.counter('c'); meter = group.meter('m'); "
setup += "distribution = group.distribution('d')"
result = [
    min(timeit.repeat(call, setup, time.thread_time, 3, 200_000, dict(group=group))) / 200_000 * 1e9
    for call in {[statement for statement, _ in CALLS.values()]}
]
"""
TURNS = 12
OPERATORS, COUNTERS = 1000, 100
SCRAPES = 10


def _per_call(cluster: Cluster, *pythons: Path) -> list[list[float]]:
    """For each interpreter, the best time of each call. They take turns, as the machine drifts."""
    probes = [Probe(cluster, python=python) for python in pythons]
    for probe in probes:
        probe.run("pass")  # both its workers have finished starting
    turns = [[p.results(p.begin(TIME_CALLS, copies=1))[0] for p in probes] for _ in range(TURNS)]
    return [[min(times) for times in zip(*of_probe)] for of_probe in zip(*turns)]


def _python_rows(directory: Path) -> list[Row]:
    stock = python_without_udfmetrics(directory / "stock")
    cluster = Cluster(
        directory, CONFIG, task_managers=1, one_daemon=True, jvm_options="", heap="1g"
    )
    try:
        costs = zip(CALLS.items(), *_per_call(cluster, PYTHON, stock))
    finally:
        cluster.stop()
    return [
        Row(f"{name} in a Flink worker", ours, "PyFlink", theirs, "ns", target)
        for (name, (_, target)), ours, theirs in costs
    ]


def _reporter_cost(jar: Path, daemon: Daemon, *reporter: object) -> tuple[float, float]:
    """The JVM's CPU milliseconds for a scrape after every counter has changed, and its heap."""
    home = flink_home()
    path = f"{jar}:{PLUGIN}:{home}/lib/*:{home}/plugins/metrics-prometheus/*"
    arguments = map(str, (OPERATORS, COUNTERS, *reporter))
    with subprocess.Popen(
        ["java", "-Xmx1g", "-cp", path, "ReporterCost", *arguments],
        env=daemon.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as java:

        def ask(line: str) -> float:
            print(line, file=java.stdin, flush=True)
            return float(java.stdout.readline())

        def scrape_is_current(changes: int) -> bool:
            with urllib.request.urlopen(f"http://127.0.0.1:{reporter[1]}/metrics") as response:
                text = response.read()
            served = text.count(b"} %d\n" % changes) + text.count(b"} %d.0\n" % changes)
            return served >= OPERATORS * COUNTERS

        spans = []
        for batch in range(4 if reporter else 0):  # the first warms the JIT compiler up
            begun = cpu_seconds(java.pid)
            for scrape in range(SCRAPES):
                ask("change")
                wait_for(lambda n=batch * SCRAPES + scrape + 1: scrape_is_current(n))
            spans.append((cpu_seconds(java.pid) - begun) / SCRAPES * 1e3)
        return statistics.median(spans[1:] or [0]), ask("heap")


def _plugin_rows(directory: Path) -> list[Row]:
    sources = HERE / "java/ReporterCost.java", HERE / "java/LoopbackFactory.java"
    jar = build_jar(directory / "cost.jar", *sources)
    with ExitStack() as stack:
        daemon = Daemon(directory)
        stack.callback(daemon.kill)
        daemon.start()
        _, base = _reporter_cost(jar, daemon)
        our_cpu, our_heap = _reporter_cost(jar, daemon, OUR_FACTORY, daemon.port)
        cpu, heap = _reporter_cost(jar, daemon, LOOPBACK_FACTORY, free_port())
    peer, size = "Flink's Prometheus reporter", f"{OPERATORS * COUNTERS:,} counters"
    mib = [(figure - base) / 2**20 for figure in (our_heap, heap)]
    return [
        Row(f"JVM CPU per scrape, {size}", our_cpu, peer, cpu, "ms", 2),
        Row(f"JVM heap of the reporter, {size}", mib[0], peer, mib[1], "MiB", 2),
    ]


def run() -> list[Row]:
    with tempfile.TemporaryDirectory(prefix="udfm") as directory:
        return _python_rows(Path(directory)) + _plugin_rows(Path(directory))


if __name__ == "__main__":
    print_rows(run())
