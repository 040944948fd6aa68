"""The Dockerfile's install steps, and what they install, in bare Debian roots. Needs root."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from support.bare_root import BareRoot, DaemonInRoot
from support.daemon import ROOT
from support.scrape import OPERATOR
from support.shipped import VERSION, image_instruction, output
from support.waiting import free_port

pytestmark = [pytest.mark.full, pytest.mark.timeout(3600)]

USER = image_instruction("USER")
FLINK_RELEASE = (ROOT / "Dockerfile").read_text().split("FLINK_IMAGE=flink:")[1].split("-")[0]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    directory = tmp_path_factory.mktemp("images")
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def bare(images):
    return BareRoot.bootstrap(images / "bare")


@pytest.fixture(scope="module")
def daemon_image(bare, images):
    root = bare.copy(images / "daemon")
    root.run(f"/mnt/scripts/install-daemon.sh /mnt/dist/udfmetrics_{VERSION}_*.deb")
    return root


@pytest.fixture(scope="module")
def flink_image(bare, images):
    root = bare.copy(images / "flink")
    wheels = root.path / "mnt/wheels"
    # The root has no pip settings, so it gets its wheels from here, chosen for Debian's Python.
    pip = [sys.executable, "-m", "pip", "--python", "/usr/bin/python3"]
    output(*pip, "wheel", "--wheel-dir", wheels, f"apache-flink=={FLINK_RELEASE}")
    root.variables |= {
        "FLINK_HOME": "/opt/flink",
        "PIP_NO_INDEX": 1,
        "PIP_FIND_LINKS": "/mnt/wheels",
    }

    # What the official image has: a JRE, the user, and Flink, here taken from its Python package.
    root.run("""
        /mnt/scripts/need.sh default-jre-headless unzip
        groupadd --gid 9999 flink
        useradd --uid 9999 --gid flink --home-dir /opt/flink flink
        for wheel in /mnt/wheels/apache_flink*.whl; do unzip -qo "$wheel" -d /tmp/flink; done
        mkdir -p /opt/flink/plugins /opt/flink/log /run/udfmetrics
        cd /tmp/flink/pyflink && mv bin conf lib opt /opt/flink && chmod +x /opt/flink/bin/*
        chown -R flink:flink /opt/flink
    """)

    root.run("/mnt/scripts/install-pyflink.sh /opt/pyflink")
    root.variables["PATH"] = "/opt/pyflink/bin:/opt/flink/bin:" + root.variables["PATH"]
    root.run(
        f"/mnt/scripts/install-flink.sh /mnt/dist/udfmetrics-{VERSION}-*.whl"
        f" /mnt/dist/udfmetrics-flink-{VERSION}.jar"
    )
    return root


@pytest.fixture
def volume(daemon_image, tmp_path):
    """A new volume, which takes the owner and mode of the image's directory as Docker's do."""
    output("cp", "--archive", daemon_image.path / "run/udfmetrics", tmp_path / "volume")
    return tmp_path / "volume"


@pytest.fixture
def container(daemon_image, volume, cleanup, new_directory):
    command = image_instruction("ENTRYPOINT") + image_instruction("CMD")
    confined = daemon_image.command(*command, user=USER, access="ro", volume=volume)
    daemon = DaemonInRoot(new_directory(), confined)
    cleanup.callback(daemon.kill)
    return daemon.start()


def test_the_daemon_is_healthy_as_an_ordinary_user_on_a_read_only_root(
    daemon_image, container, volume
):
    check = daemon_image.command(*image_instruction("HEALTHCHECK"), user=USER, volume=volume)
    assert container.url in output(*check)
    assert os.stat(f"/proc/{container.process.pid}").st_uid == 9999
    assert not os.access(f"/proc/{container.process.pid}/root/tmp", os.W_OK)
    assert container.scrape().total("udfmetrics_refused_total") == 0
    container.process.terminate()
    assert container.process.wait(timeout=10) == 0


def test_the_image_has_no_build_tools(daemon_image):
    installed = daemon_image.run("dpkg-query --show --showformat '${Package} '").split()
    assert not {"g++", "make", "python3", "systemd"} & set(installed)
    assert not [name for name in installed if name.endswith("-dev")]


def test_a_worker_of_flinks_group_is_counted_through_crashes(flink_image, container, volume):
    worker = "import os, udfmetrics; udfmetrics.metric_group().counter('rows').inc(7); os._exit(0)"
    for total in (7, 14):
        output(*flink_image.command("python", "-c", worker, user="1234:9999", volume=volume))
        assert container.scrape().value(OPERATOR + "rows") == total
        container.restart()
    assert container.scrape().value(OPERATOR + "rows") == 14


def test_the_flink_image_runs_a_job_and_the_daemon_serves_it(
    flink_image, container, volume, cleanup
):
    with (flink_image.path / "opt/flink/conf/config.yaml").open("a") as config:
        config.write(
            "metrics.reporter.prom.factory.class: io.udfmetrics.flink.UdfMetricsReporterFactory\n"
            "taskmanager.numberOfTaskSlots: 2\n"
            f"jobmanager.rpc.port: {free_port()}\n"
            f"rest.port: {free_port()}\n"
            "rest.bind-address: localhost\n"
        )
    for role in ("jobmanager", "taskmanager"):
        command = flink_image.command(f"{role}.sh", "start-foreground", user=USER, volume=volume)
        server = cleanup.enter_context(subprocess.Popen(command, start_new_session=True))
        cleanup.callback(os.killpg, server.pid, signal.SIGKILL)
    flink_image.run("flink run -py /mnt/examples/flink/table_job.py", user=USER, volume=volume)
    scrape = container.scrape()
    assert scrape.total(OPERATOR + "collatz_rows", job_name="collatz") == 10_000
    assert scrape.value("flink_jobmanager_numRegisteredTaskManagers") == 1


def test_the_deb_keeps_an_edited_configuration_and_purges_cleanly(bare, images):
    root = bare.copy(images / "host")
    deb = f"/mnt/dist/udfmetrics_{VERSION}_*.deb"
    root.run(f"apt-get -qq update && apt-get -qq install -y --no-install-recommends {deb}")
    assert root.run("stat -c '%U:%G %a' /run/udfmetrics").strip() == "udfmetrics:flink 2770"
    root.run(f"echo 'udfmetrics.naming: short' >>/etc/udfmetrics/config.yaml && dpkg -i {deb}")
    assert "naming: short" in root.run("udfmetrics check-config -c /etc/udfmetrics/config.yaml")
    root.run("dpkg --purge udfmetrics")
    for path in ("etc/udfmetrics", "run/udfmetrics", "usr/bin/udfmetrics"):
        assert not (root.path / path).exists()
