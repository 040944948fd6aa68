"""Local runs, and what the hook and the jar do where they cannot work."""

import subprocess
import zipfile

import pytest

from flink.cluster import FRUGAL_JVM, PATH, PLUGIN, PYTHON, flink_home
from support.daemon import ROOT

IS_HOOKED = """
from pyflink.fn_execution.table.operations import BaseOperation
from pyflink.fn_execution.datastream.process.operations import Operation
print(hasattr(BaseOperation.__init__, "__wrapped__"), hasattr(Operation.__init__, "__wrapped__"))
"""


@pytest.fixture(autouse=True)
def no_cluster(clusters):
    clusters.stop()


def python(*args, **options):
    done = subprocess.run([PYTHON, *args], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-4000:]
    return done


def other_pyflink(directory, version, operations):
    """A PyFlink that does not exist, to stand for a future one."""
    package = directory / "pyflink"
    (package / "fn_execution/table").mkdir(parents=True)
    (package / "__init__.py").write_text("import pyflink.version")
    (package / "version.py").write_text(f"__version__ = {version!r}")
    (package / "fn_execution/table/operations.py").write_text(operations)
    code = "import pyflink.fn_execution.table.operations as o; print(o.BaseOperation().flinks)"
    return python("-c", code, cwd=directory)


def test_a_local_run_without_the_plugin_is_served_under_the_known_labels(daemon, tmp_path):
    env = {**daemon.env, "PATH": PATH, "JVM_ARGS": FRUGAL_JVM, "FLINK_LOG_DIR": str(tmp_path)}
    python(ROOT / "examples/flink/datastream_job.py", env=env)
    scrape = daemon.scrape()
    assert scrape.total("orders_city_placed", city="東京") == 250
    assert scrape.total("orders_amount_sum") == 25687.5
    series = scrape.series("orders_amount_count")
    assert {labels["subtask_index"] for labels, _ in series} == {"0", "1"}
    assert series[0][0].keys() == {"task_name", "subtask_index", "task_attempt_num"}


def test_other_programs_load_only_the_finder(stock_python):
    code = "import sys; print(*sys.modules)"
    without = subprocess.run([stock_python, "-c", code], capture_output=True, text=True)
    extra = set(python("-c", code).stdout.split()) - set(without.stdout.split())
    assert extra == {"_udfmetrics_autoload"}


def test_pyflink_is_hooked_when_it_comes_as_a_zip_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "pyflink.zip", "w") as archive:
        for file in flink_home().rglob("*.py"):
            archive.write(file, file.relative_to(flink_home().parent))
    code = IS_HOOKED + "import pyflink; print('.zip' in pyflink.__file__)"
    done = python("-c", code, env={"PYTHONPATH": str(tmp_path / "pyflink.zip")})
    assert done.stdout.split() == ["True"] * 3


@pytest.mark.parametrize(
    ("version", "reason"),
    [("3.0.0", "does not know PyFlink 3.0.0"), ("2.99.0", "has no _update_gauge")],
)
def test_an_unknown_pyflink_is_left_alone_with_one_warning(tmp_path, version, reason):
    done = other_pyflink(tmp_path, version, "class BaseOperation:\n    flinks = 'untouched'")
    assert done.stdout == "untouched\n"
    assert reason in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_java_8_can_load_the_factory():
    with zipfile.ZipFile(PLUGIN) as jar:
        header = jar.read("io/udfmetrics/flink/UdfMetricsReporterFactory.class")[:8]
    assert int.from_bytes(header[6:], "big") == 52
