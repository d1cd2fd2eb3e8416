"""Tells whether a change broke a file's syntax. Files are only parsed, and never run."""

from __future__ import annotations

import ast
import functools
import importlib
import json
import sys
import tomllib
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import PurePosixPath

from fairlib.workspace.text import readable

MAX_CHECKED_BYTES = 2**20
_SOURCE_NAME = "<edited file>"


def _python_error(text: str) -> str | None:
    warnings.filterwarnings("ignore", module=_SOURCE_NAME)  # such as about an odd escape
    try:
        ast.parse(text, _SOURCE_NAME)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg} (by Python 3.{sys.version_info.minor})"
    return None


def _json_error(text: str) -> str | None:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return f"line {error.lineno}: {error.msg}"
    return None


def _toml_error(text: str) -> str | None:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        return str(error)
    return None


def _yaml_error(text: str) -> str | None:
    import yaml  # slow to import

    try:
        for _ in yaml.parse(text, yaml.SafeLoader):
            pass
    except yaml.MarkedYAMLError as error:
        return f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}"
    except yaml.YAMLError:
        return "a character that YAML does not allow"
    return None


def _grammar_error(grammar: str, entry: str, text: str) -> str | None:
    """Parse with tree-sitter. Without the `syntax` extra, nothing is checked."""
    if not (find_spec("tree_sitter") and find_spec(package := f"tree_sitter_{grammar}")):
        return None
    from tree_sitter import Language, Parser

    language = Language(getattr(importlib.import_module(package), entry)())
    node = Parser(language).parse(text.encode()).root_node
    if not node.has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    row, _ = node.start_point
    return f"line {row + 1}" + (f": {node.type!r} is missing" if node.is_missing else "")


_PARSERS: dict[str, Callable[[str], str | None]] = {
    ".py .pyi": _python_error,
    ".json .ipynb": _json_error,
    ".toml": _toml_error,
    ".yaml .yml": _yaml_error,
    ".js .mjs .cjs .jsx": functools.partial(_grammar_error, "javascript", "language"),
    ".ts .mts .cts": functools.partial(_grammar_error, "typescript", "language_typescript"),
    ".tsx": functools.partial(_grammar_error, "typescript", "language_tsx"),
    ".go": functools.partial(_grammar_error, "go", "language"),
    ".rs": functools.partial(_grammar_error, "rust", "language"),
}
_CHECKS = {suffix: check for suffixes, check in _PARSERS.items() for suffix in suffixes.split()}


def syntax_note(path: str, before: bytes | None, after: bytes) -> str | None:
    """Describe the syntax error that a change brought in, if it brought one.

    A file that did not parse before gets no note. It may be a template, or a newer dialect.
    """
    check = _CHECKS.get(PurePosixPath(path).suffix.lower())
    if check is None or not after or max(len(before or b""), len(after)) > MAX_CHECKED_BYTES:
        return None
    try:
        error = check(readable(after) or "")
        if error is None or (before and check(readable(before) or "")):
            return None
    except (RecursionError, MemoryError, ValueError):  # too deep or too odd for the parser
        return None
    return f"{path} was saved, but now has a syntax error: {error}."
