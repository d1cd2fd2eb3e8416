"""`fair trust`, and the offer that other commands make in a terminal."""

from __future__ import annotations

import re
import shlex
import sys
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fairlib.apps.terminal import note
from fairlib.core.config import Config, folder_requests, reset_settings
from fairlib.core.config_sources import is_own_variable
from fairlib.core.errors import ConfigurationError, InputError
from fairlib.core.trust import Request
from fairlib.security.masking import MASK, Masker

_HIDDEN = "(hidden)"
_SECRET_NAME = r"(?:key|token|secret|password|passwd|authorization|cookie)"
_REFERENCE = re.compile(r"\$\{[^}]*\}")
# Only plain words are hidden in a text, so that no command or host can hide as a key.
_SECRET_IN_TEXT = re.compile(
    rf"(?P<before>{_SECRET_NAME}=|--[\w-]*{_SECRET_NAME} |bearer |[?&][\w-]+=)[\w.+=%-]+"
    r"|(?P<user>://[\w.%-]*:)[^\s/@?#\\;|&$`<>()]+(?=@)",
    re.I,
)


def _printable(text: object) -> str:
    """On one line, so that a value cannot pass for other lines, or hide them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def _unless_a_key(word: re.Match[str]) -> str:
    return Masker(config=Config.model_construct()).in_text(word[0]).replace(MASK, _HIDDEN)


def _without_keys(text: str) -> str:
    text = _SECRET_IN_TEXT.sub(lambda found: f"{found['before'] or found['user']}{_HIDDEN}", text)
    return re.sub(r"[\w-]{20,}", _unless_a_key, text)


def _lines(name: str, value: Any, indent: str, *, secret: bool = False) -> Iterator[str]:
    label = f"{indent}{_printable(name)}:"
    if isinstance(value, Mapping):
        if isinstance(value.get("command"), str) and isinstance(value.get("args"), list):
            line = shlex.join(map(str, [value["command"], *value["args"]]))
            value = {key: item for key, item in value.items() if key != "args"} | {"command": line}
        yield label
        is_server = any(str(key).lower().endswith(("command", "url")) for key in value)
        are_headers = name.lower() == "headers" and not is_server  # a server may be named so
        for key, item in value.items():
            yield from _lines(str(key), item, f"{indent}  ", secret=are_headers)
    elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        yield label
        for number, item in enumerate(value, 1):
            yield from _lines(str(number), item, f"{indent}  ")
    elif name == "FAIR_TOKENS":
        users = [entry.partition(":")[0].strip() for entry in value.split(",") if ":" in entry]
        yield f"{label} {_HIDDEN}, for {_printable(', '.join(users))}"
    elif secret or re.search(rf"{_SECRET_NAME}$", name, re.I):
        # Which of the user's variables would be sent is no secret, and matters most.
        yield " ".join([label, _HIDDEN, *map(_printable, _REFERENCE.findall(str(value)))])
    else:
        text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        yield f"{label} {_printable(_without_keys(text))}"


def _steering(request: Request, requests: list[Request]) -> dict[str, Any]:
    """What it asks for, less those variables of a `.env` that no setting reads."""
    if request.file.name != ".env":
        return dict(request.asks)
    read = " ".join(_REFERENCE.findall(repr([other.asks for other in requests])))
    return {
        name: value
        for name, value in request.asks.items()
        if is_own_variable(name) or name.endswith("_API_KEY") or name in re.findall(r"\w+", read)
    }


def _show(requests: list[Request]) -> None:
    for request in (request for request in requests if request.asks):
        note(f"{_printable(request.file)} asks for this:")
        for name, value in (steering := _steering(request, requests)).items():
            note("\n".join(_lines(name, value, "  ")))
        others = [
            " ".join([name, *_REFERENCE.findall(value)])
            for name, value in request.asks.items()
            if name not in steering
        ]
        if others:
            note(f"  for MCP servers that name them: {_printable(', '.join(others))}")


def _agrees() -> bool:
    print("Trust it? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _record(requests: list[Request], trusted: bool) -> None:
    """What was shown is what is trusted, even if a file has changed meanwhile."""
    for request in requests:
        request.set_trust(trusted)
    reset_settings()


def offer() -> None:
    """If the working folder asks for something, show it and ask. The command goes on either way."""
    try:
        with warnings.catch_warnings(action="ignore"):
            requests = folder_requests()
    except ConfigurationError:  # the command reports it, if it reads the settings
        return
    if any(_steering(request, requests) and not request.is_settled for request in requests):
        _show(requests)
        if _agrees():
            _record(requests, True)


def trust(path: Path, yes: bool, revoke: bool) -> None:
    requests = folder_requests(path)
    if revoke:
        _record(requests, False)
        note("The folder is no longer trusted.")
    elif not any(request.asks for request in requests):
        note("The folder asks for nothing that needs trust.")
    else:
        _show(requests)
        if not (yes or sys.stdin.isatty()):
            raise InputError("Nothing was trusted: run this in a terminal, or add --yes.")
        if yes or _agrees():
            _record(requests, True)
            note("It is trusted until any of that changes.")
