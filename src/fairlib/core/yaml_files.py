"""Reading the YAML that users write. Errors name the file and line, never its content."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from fairlib.core.errors import ConfigurationError

_CURES = {
    b"\n\t": "Indent with spaces, not tabs",
    b"```": "Remove the code fence",
    ":\N{NO-BREAK SPACE}".encode(): "Replace the no-break space after a colon with a plain one",
}


class Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:  # the library would silently drop the first
                raise yaml.MarkedYAMLError(
                    problem="a key stands twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path, loader: type[Loader] = Loader) -> Any:
    try:
        data = path.read_bytes()  # given bytes, the library handles BOMs and UTF-16
        return yaml.load(data, loader)
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # The parser quotes what it found, and that could be part of a key.
        problem = (error.problem or "").partition("'")[0].removesuffix(", but got ").strip()
        found = (cure for sign, cure in _CURES.items() if sign in data)
        cure = next(found, "Check quotes and indents")
        raise ConfigurationError(f"{path}, line {line}: broken YAML ({problem}). {cure}.") from None
    except yaml.YAMLError:
        raise ConfigurationError(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise ConfigurationError(
            f"{path} holds an impossible date, or is nested too deep."
        ) from None
