"""LLM agents with your own tools, on any model. The names in `__init__.pyi` load on first use.

lazy-loader does the same, but adds 0.6 MB to every install.
"""

import importlib as _importlib
import re as _re
from pathlib import Path as _Path

__version__ = "0.1.0"

_STUB = _Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_MODULE_OF = {
    name: module
    for module, names in _re.findall(r"^from (\.[\w.]+) import (\([^)]*|.*)", _STUB, _re.M)
    for name in _re.findall(r" as (\w+)", names)
}
# Without `tools`: a star import must not replace a program's own.
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name == "tools":
        return _importlib.import_module(".tools", __name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(_importlib.import_module(_MODULE_OF[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "tools"]
