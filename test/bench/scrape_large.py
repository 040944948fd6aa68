"""The large set's scrape time and memory, beside statsd_exporter and prometheus-cpp."""

import subprocess
import urllib.request

from bench.harness import (
    COUNTERS,
    LARGE,
    LARGE_TOTAL,
    MIB,
    SCOPE_SOURCE,
    SCOPES,
    Rig,
    check,
    fetch_ms,
    median_fetch_ms,
    total_of,
)
from bench.report import Row
from support.daemon import BUILD
from support.scrape import OPERATOR
from support.statsd_exporter import StatsdExporter

GZIP = "Accept-Encoding: gzip\r\n"
FORMATS = {
    "OpenMetrics": "Accept: application/openmetrics-text;version=1.0.0\r\n",
    "protobuf": "Accept: application/vnd.google.protobuf;"
    "proto=io.prometheus.client.MetricFamily;encoding=delimited\r\n",
}


def _series():
    """(name, value, labels) of what the worker of the large set makes."""
    names = {}
    exec(SCOPE_SOURCE, names)
    for n in range(SCOPES):
        labels = names["scope"](n).items()
        for c in range(COUNTERS):
            yield f"{OPERATOR}counter_{c}", n * c + 1, labels


def _prometheus_cpp():
    lines = (f"{name} {n} " + " ".join(map("=".join, labels)) for name, n, labels in _series())
    report = subprocess.check_output(BUILD / "peer_scrape", input="\n".join(lines), text=True)
    size, milliseconds, total = map(float, report.split())
    check("prometheus-cpp's total", total, LARGE_TOTAL)
    return size, milliseconds


def _statsd_exporter(directory):
    with StatsdExporter(directory) as peer:
        peer.feed(f"{name}:{n}|c|#" + ",".join(map(":".join, tags)) for name, n, tags in _series())
        check("statsd_exporter's total", total_of(peer.text(), OPERATOR), LARGE_TOTAL)
        times = [median_fetch_ms(peer.port, encoding, runs=5) for encoding in ("", GZIP)]
        return *times, peer.memory("VmHWM") / MIB


def run():
    peer_size, library_ms = _prometheus_cpp()
    with Rig() as rig:
        exporter_ms, exporter_gzip_ms, exporter_peak = _statsd_exporter(rig.directory)
        daemon = rig.daemon
        fetch_ms(daemon.port, GZIP)
        idle = daemon.memory()
        rig.worker(LARGE)
        fetch_ms(daemon.port, GZIP)
        size = (daemon.memory() - idle) / (SCOPES * COUNTERS)

        plain, packed = (median_fetch_ms(daemon.port, encoding, 21) for encoding in ("", GZIP))
        fastest = min((exporter_ms, "statsd_exporter"), (library_ms, "prometheus-cpp, no HTTP"))
        rows = [
            Row("Scrape, large, plain", plain, fastest[1], fastest[0], "ms", 20),
            Row("Scrape, large, gzip", packed, "statsd_exporter", exporter_gzip_ms, "ms", 12),
        ]
        for name, accept in FORMATS.items():
            for how, encoding, text in (("plain", "", plain), ("gzip", GZIP, packed)):
                ours = median_fetch_ms(daemon.port, accept + encoding)
                rows.append(Row(f"Scrape, large, {name}, {how}", ours, "our text", text, "ms", 0.5))
        with urllib.request.urlopen(daemon.url + "/metrics") as response:
            check("the total", total_of(response.read().decode(), OPERATOR), LARGE_TOTAL)
        peak = daemon.memory("VmHWM") / MIB
    return [
        *rows,
        Row("Memory for each series", size, "", None, "B", 200),
        Row("Memory for each series", size, "prometheus-cpp", peer_size, "B", None),
        Row("Memory, peak under large scrapes", peak, "", None, "MiB", 35),
        Row(
            "Memory, peak under large scrapes", peak, "statsd_exporter", exporter_peak, "MiB", None
        ),
        Row("Memory, idle", idle / MIB, "", None, "MiB", 12),
    ]
