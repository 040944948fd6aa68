"""Shipped with a job as sitecustomize.py, since Python reads no .pth file on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys

import _udfmetrics_autoload  # noqa: F401


def _run_the_one_that_this_hides() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    path = [os.path.abspath(entry) for entry in sys.path]
    later = [entry for entry in path[path.index(here) :] if entry != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    _run_the_one_that_this_hides()
