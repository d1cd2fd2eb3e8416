"""The prompts and resources that our server offers beside its tools."""

from __future__ import annotations

import base64
import inspect
import mimetypes
import string
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fairlib.core.errors import ConfigurationError
from fairlib.core.sync import call_off_loop

PromptSource = str | Callable[..., Any]
ResourceSource = str | bytes | Path | Callable[[], Any]


class Prompt:
    """Text with `$names`, or a function whose parameters are the arguments."""

    def __init__(self, name: str, source: PromptSource) -> None:
        if isinstance(source, str):
            template = string.Template(source)
            self._arguments = dict.fromkeys(template.get_identifiers(), True)
            self._render: Callable[..., Any] = template.safe_substitute
        elif callable(source):
            parameters = inspect.signature(source).parameters
            self._arguments = {key: p.default is p.empty for key, p in parameters.items()}
            self._render = source
        else:
            raise ConfigurationError(f"The prompt {name!r} must be text or a function.")
        listed = [{"name": key, "required": needed} for key, needed in self._arguments.items()]
        self.listing = {"name": name, "arguments": listed, **_described(source)}

    async def text(self, given: Mapping[str, str]) -> str:
        missing = [key for key, needed in self._arguments.items() if needed and key not in given]
        if wrong := [*missing, *(given.keys() - self._arguments.keys())]:
            raise ValueError(f"Missing or unknown arguments: {', '.join(wrong)}")
        return str(await call_off_loop(lambda: self._render(**given)))


class Resource:
    """Text, bytes, a file that is read on each request, or a function that gives text or bytes."""

    def __init__(self, uri: str, source: ResourceSource) -> None:
        if ":" not in uri or not (isinstance(source, str | bytes | Path) or callable(source)):
            raise ConfigurationError(
                f"The resource {uri!r} needs a URI such as docs://guide, and text, bytes, a Path "
                "or a function."
            )
        self._source = source
        kind = mimetypes.guess_type(source.name if isinstance(source, Path) else uri)[0]
        self._place = {"uri": uri, **({"mimeType": kind} if kind else {})}
        self.listing = {**self._place, "name": uri.rpartition("/")[2] or uri, **_described(source)}

    async def contents(self) -> dict[str, Any]:
        read = self._source.read_bytes if isinstance(self._source, Path) else self._source
        value = await call_off_loop(read) if callable(read) else read
        if not isinstance(value, bytes):
            return {**self._place, "text": str(value)}
        try:
            return {**self._place, "text": value.decode("utf-8-sig")}
        except UnicodeDecodeError:
            return {**self._place, "blob": base64.b64encode(value).decode()}


def _described(source: object) -> dict[str, str]:
    doc = inspect.getdoc(source) if callable(source) else None
    return {"description": doc} if doc else {}
