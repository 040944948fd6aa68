"""What health metrics add to a real job with a trivial UDF. `make flink` builds what it needs.

Two runs of a job differ by more than 2%, so the figure is a ratio of CPU times: what the wrapper
adds to one call, over what the task manager and its worker spend on one record.
"""

from __future__ import annotations

import subprocess
import tempfile
import time

from bench.report import Row, print_rows
from flink.cluster import HERE, OUR_FACTORY, PATIENCE, PYTHON, Cluster
from support.daemon import Daemon, cpu_seconds
from support.waiting import wait_for

CONFIG = f"metrics.reporter.prom.factory.class: {OUR_FACTORY}\n"
JOBS = {  # the title, and how PyFlink calls the function
    "scalar": ("scalar function", "plain", "lambda value: [f(value[0])]"),
    "table": ("table function", "generator", "lambda value: [row for row in f(value[0])]"),
    "map": ("DataStream map", "plain", "lambda value: f(value)"),
}
WORKER_CPU = "udfmetrics_worker_cpu_seconds_total"
WARM_UP_SECONDS = MEASURED_SECONDS = 8
TIME_WRAPPER = """
import sys, time, timeit
from udfmetrics import _native
def plain(n): return n
def generator(n): yield n
udf = _native._Udf("timed")
udf.attach(_native._root_group({}, verbatim=True))
bare = globals()[sys.argv[1]]
callers = [eval(sys.argv[2], {"f": f}) for f in (bare, udf.wrap(bare, True))]
timers = [timeit.Timer("call(row)", "row = [1]", time.thread_time, {"call": c}) for c in callers]
without, wrapped = map(min, zip(*([t.timeit(50_000) for t in timers] for _ in range(60))))
print((wrapped - without) / 50_000 * 1e9)
"""


def _wrapper_nanos(daemon: Daemon, function: str, caller: str) -> float:
    command = [PYTHON, "-c", TIME_WRAPPER, function, caller]
    return float(subprocess.run(command, env=daemon.env, check=True, capture_output=True).stdout)


def _record_nanos(cluster: Cluster, kind: str) -> tuple[float, float]:
    """The CPU time for one record, of the JVM and of the worker."""
    node = cluster.task_managers[0]
    job = cluster.submit("-py", HERE / "jobs/trivial_job.py", kind)

    def reading() -> tuple[float, float, float]:
        scrape = node.daemon.scrape()
        return (
            scrape.total("udfmetrics_udf_calls_total", job_id=job.id),
            cpu_seconds(node.process.pid),
            scrape.total(WORKER_CPU),
        )

    try:
        wait_for(lambda: reading()[0] or job.failures(), PATIENCE, 0.5)
        assert not job.failures(), job.failures()[0]
        time.sleep(WARM_UP_SECONDS)
        before = reading()
        time.sleep(MEASURED_SECONDS)
        records, jvm, worker = (now - then for now, then in zip(reading(), before))
    finally:
        job.cancel()
    wait_for(lambda: not node.daemon.scrape().series(WORKER_CPU), PATIENCE, 0.2)
    return jvm / records * 1e9, worker / records * 1e9


def run() -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory(prefix="udfm") as directory:
        cluster = Cluster(
            directory, CONFIG, task_managers=1, one_daemon=True, jvm_options="", heap="1g"
        )
        try:
            for kind, (title, function, caller) in JOBS.items():
                jvm, worker = _record_nanos(cluster, kind)
                added = _wrapper_nanos(cluster.daemons[0], function, caller)
                work = f"Health metrics, trivial {title}"
                of_job, of_worker = (100 * added / (ns - added) for ns in (jvm + worker, worker))
                rows += [
                    Row(f"{work}: per call", added, "", None, "ns", None),
                    Row(f"{work}: of the job's CPU", of_job, "", None, "%", 2),
                    Row(f"{work}: of its worker's CPU", of_worker, "", None, "%", None),
                ]
        finally:
            cluster.stop()
    return rows


if __name__ == "__main__":
    print_rows(run())
