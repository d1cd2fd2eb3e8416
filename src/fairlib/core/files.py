"""Reading the text files that users write. Errors name the file and line, never its content."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from fairlib.core.errors import ConfigurationError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigurationError(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_yaml(path: Path, loader: Any = None) -> Any:
    import yaml

    try:
        with path.open("rb") as stream:  # given bytes, the library handles BOMs and UTF-16
            return yaml.load(stream, loader or yaml.SafeLoader)
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # The parser quotes what it found, and that could be part of a key.
        problem = (error.problem or "").partition("'")[0].removesuffix(", but got ").strip()
        cure = "Indent with spaces" if "\\t" in str(error.problem) else "Check quotes and indents"
        raise ConfigurationError(f"{path}, line {line}: broken YAML ({problem}). {cure}.") from None
    except yaml.YAMLError:
        raise ConfigurationError(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise ConfigurationError(
            f"{path} holds an impossible date, or is nested too deep."
        ) from None
