"""Waits for PyFlink to be imported, and then brings in udfmetrics.flink's hook.

udfmetrics.pth runs this at the start of every Python program, so until then it imports nothing that
the interpreter has not loaded anyway.

PYTEST_DONT_REWRITE: pytest would warn that this module of a plugin's package is already loaded.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_VERSION_MODULE = "pyflink.version"
_KNOWN_VERSIONS = ("1.20.", "2.")


class _Finder:
    def __init__(self) -> None:
        self.active = True

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: object = None
    ) -> "ModuleSpec | None":
        watched = name == _VERSION_MODULE or (
            name.startswith("pyflink.fn_execution.")
            and name.endswith((".operations", ".operation", ".runtime_context"))
        )
        if not watched or not self.active:
            return None
        if os.environ.get("UDFMETRICS_HOOK", "").lower() in ("0", "false", "off"):
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec is None or not (spec.origin or "").endswith((".py", ".pyc")):
            return None
        loader: Any = _Loader(spec)
        spec.loader = loader
        return spec

    def loaded(self, module: "ModuleType") -> None:
        if module.__name__ == _VERSION_MODULE:
            version = str(getattr(module, "__version__", "of unknown version"))
            if not version.startswith(_KNOWN_VERSIONS):
                self.give_up(f"it does not know PyFlink {version}")
        elif self.active:
            try:
                from udfmetrics.flink import _hook

                _hook.patch(module)
            except Exception as error:
                self.give_up(f"it could not hook {module.__name__}: {error!r}")

    def give_up(self, reason: str) -> None:
        import logging

        self.active = False
        logging.getLogger("udfmetrics").warning(
            "udfmetrics leaves PyFlink's metrics as they are, since %s. "
            "Set UDFMETRICS_HOOK=0 to silence this.",
            reason,
        )


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: "ModuleSpec") -> None:
        self._spec = spec
        self._real: Any = spec.loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._real, name)

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        module.__loader__ = self._spec.loader = self._real
        # The loader of pyflink.zip has no exec_module before Python 3.10.
        exec(self._real.get_code(module.__name__), module.__dict__)
        _FINDER.loaded(module)


_FINDER = _Finder()
sys.meta_path.insert(0, _FINDER)
