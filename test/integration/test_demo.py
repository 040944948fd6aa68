"""What `make demo` runs."""

import re
import signal
import subprocess
import sys

import pytest

from support.daemon import BINARY, ROOT
from support.scrape import Scrape
from support.waiting import wait_for

DEMO = [sys.executable, ROOT / "examples/demo/run.py", "--port=0", f"--daemon={BINARY}"]


def test_it_prints_merged_values_and_ends():
    output = subprocess.check_output(DEMO, text=True)
    assert re.search(r"^orders_count\{.*\} 600000$", output, re.MULTILINE)
    assert re.search(r"^amount_count\{.*\} 600000$", output, re.MULTILINE)
    assert re.search(r"^cached_prices\{.*\} [1-9]", output, re.MULTILINE)
    assert output.count("\nregion_items{") == 2


def test_keep_runs_until_ctrl_c(cleanup):
    demo = subprocess.Popen([*DEMO, "--keep"], stdout=subprocess.PIPE, text=True)
    cleanup.callback(demo.terminate)
    url = demo.stdout.readline().split()[-1]
    assert "Running until Ctrl-C.\n" in iter(demo.stdout.readline, "")
    wait_for(lambda: Scrape.of(url).value("orders_count") > 600_000)
    demo.send_signal(signal.SIGINT)
    assert demo.wait() == 0
    with pytest.raises(OSError, match="refused"):
        Scrape.of(url)
