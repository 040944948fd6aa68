"""The cost of an update from C++, beside prometheus-cpp: the best of several interleaved runs.

Alone, after building the target cpp_updates with -DUDFMETRICS_BENCH=ON:
PYTHONPATH=test .venv/bin/python -m bench.cpp_updates
"""

from __future__ import annotations

import json
import subprocess

from bench.harness import Rig
from bench.report import Row, print_rows
from support.daemon import BUILD

COMMAND = [
    str(BUILD / "cpp_updates"),
    "--benchmark_format=json",
    "--benchmark_min_time=0.1",
    "--benchmark_repetitions=7",
    "--benchmark_enable_random_interleaving",
]

# (work, our benchmark, the peer's, least ratio)
TABLE = [
    ("C++ increment", "Counter", "Counter", 2),
    ("C++ increment, two threads", "Contended", "Contended", 2),
    ("C++ observation, distribution", "Distribution", "Histogram", 3),
    ("C++ observation, distribution", "Distribution", "Summary", 200),
    ("C++ observation, own buckets", "Histogram", "Histogram", 3),
]
SERVED = {
    "OurCounter": "OurCounter",
    "OurDistribution": "OurDistribution_count",
    "OurHistogram": "OurHistogram_count",
}


def run() -> list[Row]:
    with Rig({"udfmetrics.naming": "short"}) as rig:
        daemon = rig.daemon
        report = json.loads(subprocess.check_output(COMMAND, env=daemon.env))
        scrape = daemon.scrape()

    runs = [each for each in report["benchmarks"] if each["run_type"] == "iteration"]
    for each in runs:
        if each.get("error_occurred"):
            raise RuntimeError(f"{each['name']}: {each['error_message']}")

    def figures(name: str, field: str) -> list[float]:
        return [each[field] for each in runs if each["name"] == name]

    for name, sample in SERVED.items():
        if scrape.total(sample) != (total := max(figures(name, "total"))):
            raise RuntimeError(f"{sample} is {scrape.total(sample)}, not {total}")
    return [
        Row(
            work,
            min(figures(f"Our{ours}", "cpu_time")),
            f"prometheus-cpp {peer.lower()}",
            min(figures(f"Peer{peer}", "cpu_time")),
            "ns",
            target,
        )
        for work, ours, peer, target in TABLE
    ]


if __name__ == "__main__":
    print_rows(run())
