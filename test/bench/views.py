"""How long dump, top, doctor and the status page take over 100,000 series.

Alone: PYTHONPATH=test .venv/bin/python -m bench.views
"""

from __future__ import annotations

import json
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from bench.harness import Rig
from bench.report import Row, print_rows
from support.daemon import BINARY, Daemon, cpu_seconds
from support.views import LARGE, Terminal
from support.waiting import wait_for
from support.worker import Worker

TURNS = 5
TOP_INTERVAL = 0.1


def _row(work: str, milliseconds: float, target: float | None = None) -> Row:
    return Row(work + ", large", milliseconds, "", None, "ms", target)


def _best(action: Callable[[], object]) -> float:
    times = []
    for _ in range(TURNS):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return min(times) * 1000


def _command(daemon: Daemon, lines: int, *args: str) -> float:
    assert daemon.run(*args, check=True).stdout.count("\n") >= lines
    return _best(
        lambda: subprocess.check_call([BINARY, *args], env=daemon.env, stdout=subprocess.DEVNULL)
    )


def _page(daemon: Daemon, query: str, matched: int) -> float:
    def fetch() -> None:
        with urllib.request.urlopen(f"{daemon.url}/-/status.json?{query}") as response:
            assert json.load(response)["matched"] >= matched

    return _best(fetch)


def _top(daemon: Daemon, worker: Worker, stack: ExitStack) -> list[Row]:
    """Counts refreshes by the calls of a gauge, since each refresh calls it once."""
    worker.run("calls = []; group.gauge('calls', lambda: calls.append(0) or 0)")
    command = [BINARY, "top", "--sort", "rate", "--interval", TOP_INTERVAL]
    terminal = Terminal(daemon.directory, command, daemon.env)
    stack.callback(terminal.close)
    terminal.wait_for("RATE/S")
    shell = terminal.tmux("display-message", "-p", "#{pane_pid}").strip()
    top = int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def reading() -> tuple[int, float, float]:
        return worker.run("result = len(calls)"), cpu_seconds(top), daemon.cpu_seconds()

    before = reading()
    wait_for(lambda: reading()[0] >= before[0] + 20, timeout=120, interval=TOP_INTERVAL)
    refreshes, own, daemons = (after - start for after, start in zip(reading(), before))
    return [
        _row("top: its CPU time per refresh", own / refreshes * 1000, 100),
        _row("top: the daemon's CPU time per refresh", daemons / refreshes * 1000, 50),
    ]


def run() -> list[Row]:
    with Rig() as rig:
        daemon, worker = rig.daemon, rig.worker(LARGE)
        return [
            _row("dump: every series as a table", _command(daemon, 100_000, "dump")),
            _row("dump: every series as JSON", _command(daemon, 100_000, "dump", "--json")),
            _row("dump: the 20 highest", _command(daemon, 20, "dump", "--sort=value", "-n20"), 100),
            _row("doctor", _command(daemon, 5, "doctor", "c42"), 100),
            _row("Status page: a refresh", _page(daemon, "", 100_000), 100),
            _row("Status page: a search", _page(daemon, "search=c42+job3", 100), 100),
            *_top(daemon, worker, rig),
        ]


if __name__ == "__main__":
    print_rows(run())
