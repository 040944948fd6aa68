"""The throughput of one Flink job with no metrics, with stock PyFlink's and with ours.

A machine's speed drifts by more than these differ. So the three jobs stay up together and take
short turns, while the other two wait.
"""

from __future__ import annotations

import socket
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from bench.harness import check
from bench.report import Row, print_rows
from flink.cluster import OUR_FACTORY, PATIENCE, PYTHON, Cluster, python_without_udfmetrics
from support.scrape import OPERATOR

CONFIG = f"""
taskmanager.numberOfTaskSlots: 3
restart-strategy.type: none
metrics.reporter.prom.factory.class: {OUR_FACTORY}
"""
SCRIPT = Path(__file__).with_name("throughput_job.py")
ROWS = 50_000  # in a turn
WARM_UP, TURNS = 6, 20
SUBMISSIONS = 2


class _Contender:
    def __init__(self, stack: ExitStack, cluster: Cluster, python: Path, *flags: str) -> None:
        path = f"{tempfile.mkdtemp(dir=cluster.directory)}/turns"
        with socket.create_server(path, family=socket.AF_UNIX) as listener:
            listener.settimeout(PATIENCE)
            self.job = cluster.submit("-py", SCRIPT, path, str(ROWS), *flags, python=python)
            stack.callback(self.job.cancel)
            self._function = stack.enter_context(listener.accept()[0])
        self._wait()

    def _wait(self) -> None:
        check("the function's answer", self._function.recv(1), b".")

    def turn(self) -> float:
        """Records a second."""
        began = time.perf_counter()
        self._function.send(b".")
        self._wait()
        return ROWS / (time.perf_counter() - began)


def _rounds(cluster: Cluster, stock: Path) -> list[list[float]]:
    """For each round, the rates with no metrics, with stock ones and with ours."""
    with ExitStack() as stack:
        variants = [(stock,), (stock, "--metrics"), (PYTHON, "--metrics")]
        jobs = [_Contender(stack, cluster, *variant) for variant in variants]
        rounds = [[job.turn() for job in jobs] for _ in range(WARM_UP + TURNS)]
        served = cluster.scrape().total(OPERATOR + "rows", job_id=jobs[-1].job.id)
        check("rows", served, ROWS * len(rounds))
    return rounds[WARM_UP:]


def run() -> list[Row]:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="udfm")))
        stock = python_without_udfmetrics(directory / "stock")
        cluster = Cluster(
            directory, CONFIG, task_managers=1, one_daemon=True, jvm_options="", heap="1g"
        )
        stack.callback(cluster.stop)
        rounds = [rates for _ in range(SUBMISSIONS) for rates in _rounds(cluster, stock)]
    bare, theirs, ours = map(statistics.median, zip(*rounds))
    ahead = sum(our_rate > their_rate for _, their_rate, our_rate in rounds)
    work = "Whole job, 3 updates a record"
    return [
        Row(work, ours, f"PyFlink, slower in {ahead} of {len(rounds)}", theirs, "records/s", 1),
        Row(work, ours, "no metrics", bare, "records/s", None),
    ]


if __name__ == "__main__":
    print_rows(run())
