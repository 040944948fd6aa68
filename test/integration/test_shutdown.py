"""Shutdown and reload lose no value."""

import json
import signal
import subprocess
import time

import pytest

from support import wire
from support.faults import NO_CELL_FILE, ROWS
from support.waiting import wait_for

EXCLUDES = "metrics.reporter.prom.scope.variables.excludes"


def terminate(daemon):
    daemon.process.terminate()
    daemon.wait_for_log("stopping after a last scrape")


@pytest.fixture
def patient(new_daemon):
    return new_daemon({"udfmetrics.naming": "short", "udfmetrics.shutdown.grace": "10 min"}).start()


def test_it_ingests_and_serves_until_the_last_values_are_scraped(patient, new_worker):
    worker = new_worker(patient, ROWS + "rows.inc(42)")
    assert patient.scrape().value("rows") == 42
    terminate(patient)
    worker.run("rows.inc()")
    new_worker(patient, ROWS + "group.counter('newcomer').inc()").finish()
    time.sleep(2)
    scrape = patient.scrape()
    assert (scrape.value("rows"), scrape.value("newcomer")) == (43, 1)
    assert patient.process.wait(timeout=20) == 0
    assert "the last values are scraped" in patient.log()
    assert not patient.socket.exists()


def test_a_busy_worker_keeps_it_serving(patient, new_worker):
    worker = new_worker(patient, ROWS + "import select")
    worker.begin("while not select.select([0], [], [], 0.001)[0]: rows.inc()")
    wait_for(lambda: patient.scrape().value("rows"))
    terminate(patient)
    for _ in range(3):
        patient.scrape()
        time.sleep(0.3)
    worker.begin("result = rows.get_count()")
    worker.result()
    assert worker.result() == patient.scrape().value("rows") > 0
    assert patient.process.wait(timeout=20) == 0


def test_a_scrape_that_holds_a_group_back_is_not_the_last(new_daemon, new_raw_worker):
    waits = {"udfmetrics.shutdown.grace": "10 min", "udfmetrics.scope.timeout": "10 min"}
    daemon = new_daemon({"udfmetrics.naming": "short", **waits}).start()
    plugin = new_raw_worker(daemon, wire.sync(), flags=wire.FLINK_REPORTER)
    daemon.scrape()
    new_raw_worker(daemon, wire.group(1, token=7), wire.metric(2, 1, "rows"), wire.total(2, 42))
    terminate(daemon)
    assert daemon.scrape().value("rows") is None
    with pytest.raises(subprocess.TimeoutExpired):
        daemon.process.wait(timeout=1)
    plugin.send(wire.resolve(7, {"job_name": "amber"}))
    assert daemon.scrape().value("rows", job_name="amber") == 42
    assert daemon.process.wait(timeout=20) == 0


def test_with_no_scrape_it_ends_at_the_grace_time_and_saves(new_daemon, new_worker):
    daemon = new_daemon({"udfmetrics.naming": "short", "udfmetrics.shutdown.grace": "2 s"}).start()
    new_worker(daemon, NO_CELL_FILE + ROWS + "rows.inc(42)").finish()
    began = time.monotonic()
    daemon.process.terminate()
    assert daemon.process.wait(timeout=20) == 0
    assert time.monotonic() - began >= 2
    assert "the grace time is over" in daemon.log()
    assert daemon.start().scrape().value("rows") == 42


@pytest.mark.parametrize("signals", [("SIGTERM", "SIGTERM"), ("SIGTERM", "SIGINT"), ("SIGINT",)])
def test_a_second_signal_or_sigint_ends_it_at_once(patient, new_worker, signals):
    new_worker(patient, ROWS + "rows.inc(42)").finish()
    if len(signals) == 2:
        terminate(patient)
    patient.process.send_signal(getattr(signal, signals[-1]))
    assert patient.process.wait(timeout=20) == 0
    assert "stopping at once" in patient.log()
    assert patient.start().scrape().value("rows") == 42


def test_with_nothing_to_scrape_it_does_not_wait(patient):
    patient.process.terminate()
    assert patient.process.wait(timeout=20) == 0


class Reloadable:
    def __init__(self, daemon):
        self.daemon = daemon
        self.file = daemon.directory / "config.yaml"
        daemon.args = ["--config", str(self.file)]
        self.write({})
        daemon.start()

    def write(self, settings):
        settings = {"udfmetrics.naming": "short", **settings}
        self.file.write_text("".join(f"{k}: {json.dumps(v)}\n" for k, v in settings.items()))

    def reload(self, settings):
        self.write(settings)
        result = self.daemon.run("reload")
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture
def reloadable(new_daemon):
    return Reloadable(new_daemon())


@pytest.mark.parametrize("means", ["SIGHUP", "command"])
def test_new_naming_keeps_the_values_of_live_and_dead_workers(reloadable, new_worker, means):
    daemon = reloadable.daemon
    updates = "rows.inc(5); group.distribution('size').update(4); group.meter('hits').mark_event()"
    new_worker(daemon, ROWS + updates).kill()
    worker = new_worker(daemon, ROWS + updates + "; group.gauge('depth', 7)")
    assert daemon.scrape().value("rows") == 10

    if means == "SIGHUP":
        reloadable.write({"udfmetrics.naming": "prometheus"})
        daemon.process.send_signal(signal.SIGHUP)
    else:
        assert "reloaded" in reloadable.reload({"udfmetrics.naming": "prometheus"})
    daemon.wait_for_log("the configuration is reloaded")
    worker.run("rows.inc()")
    expected = {"rows_total": 11, "size_sum": 8, "hits_total": 2, "depth": 7, "rows": None}
    for scrape in daemon.scrape(), daemon.restart().scrape():
        assert {name: scrape.value(name) for name in expected} == expected


def test_changed_excludes_merge_and_split_without_a_loss(reloadable, new_worker):
    daemon = reloadable.daemon
    code = "rows = udfmetrics.metric_group(attempt={}).counter('rows'); rows.inc({})"
    new_worker(daemon, code.format(1, 1)).finish()
    worker = new_worker(daemon, code.format(2, 10))
    assert len(daemon.scrape().series("rows")) == 2

    reloadable.reload({EXCLUDES: "attempt"})
    worker.run("rows.inc(100)")
    assert daemon.scrape().series("rows") == [({}, 111)]

    reloadable.reload({})
    worker.run("rows.inc(1000)")
    for scrape in daemon.scrape(), daemon.restart().scrape():
        assert (scrape.total("rows"), scrape.value("rows", attempt="2")) == (1111, 1000)


def test_a_filter_hides_a_metric_that_goes_on_counting(reloadable, new_worker):
    worker = new_worker(reloadable.daemon, ROWS + "rows.inc(1)")
    reloadable.reload({"metrics.reporter.prom.filter.excludes": "*:rows"})
    worker.run("rows.inc(10)")
    assert reloadable.daemon.scrape().value("rows") is None
    reloadable.reload({})
    assert reloadable.daemon.scrape().value("rows") == 11


def test_a_lower_limit_keeps_the_series_that_exist(reloadable, new_worker):
    code = "for i in range({}): udfmetrics.metric_group(key=i).counter('rows').inc()"
    worker = new_worker(reloadable.daemon, code.format(20))
    reloadable.daemon.scrape()
    reloadable.reload({"udfmetrics.limits.series": 5})
    worker.run(code.format(30))
    scrape = reloadable.daemon.scrape()
    assert (len(scrape.series("rows")), scrape.total("rows")) == (21, 50)


@pytest.mark.parametrize(
    "text", ["udfmetrics.naming: prometheus\nudfmetrics.linger: soon\n", "a: [\n", None]
)
def test_a_bad_or_missing_file_leaves_the_old_settings(reloadable, new_worker, text):
    daemon = reloadable.daemon
    new_worker(daemon, ROWS + "rows.inc(5)")
    reloadable.file.write_text(text) if text else reloadable.file.unlink()

    result = daemon.run("reload")
    assert result.returncode != 0
    assert "the old configuration stays in force" in result.stderr
    assert "config.yaml" in result.stderr
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.log().count("the old configuration stays in force") == 2)
    scrape = daemon.scrape()
    assert scrape.value("rows") == 5
    assert scrape.value("udfmetrics_config_last_reload_successful") == 0

    reloadable.reload({})
    assert daemon.scrape().value("udfmetrics_config_last_reload_successful") == 1


def test_a_new_socket_mode_is_said_to_need_a_restart(reloadable):
    assert "needs a restart" in reloadable.reload({"udfmetrics.socket.mode": "0600"})
    assert reloadable.daemon.socket.stat().st_mode & 0o777 == 0o660
