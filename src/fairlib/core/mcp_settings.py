"""How to reach an MCP server, from the settings or from an `mcpServers` file."""

from __future__ import annotations

import contextlib
import difflib
import json
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from fairlib.core.errors import ConfigurationError
from fairlib.core.files import read_text
from fairlib.core.json_files import RepeatedKey, loads_with_comments
from fairlib.core.validation import first_problem

_OTHER_SPELLINGS = {
    "type": "transport",
    "serverurl": "url",
    "alwaysallow": "auto_approve",
    "autoapprove": "auto_approve",
    "trusthints": "trust_hints",
}


class MCPServerConfig(BaseModel):
    """`tools` lists the tools to show, and `auto_approve` those that need no approval.

    Both go by the server's own names. With `trust_hints`, a tool that the server calls read-only
    or idempotent counts as such. `${NAME}` in `args`, `env`, `url` and `headers` is a variable.
    A call fails after `timeout` seconds without progress, or after `max_total_timeout` in all.
    The other `max_` limits bound what a server adds to the prompt, and 0 sets none.
    """

    model_config = ConfigDict(
        extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True, defer_build=True
    )

    name: str = Field(min_length=1)
    transport: Literal["stdio", "http", "sse"] = "stdio"
    command: str | None = None
    args: list[str] | None = Field(default=None, repr=False)
    env: dict[str, str] | None = Field(default=None, repr=False, exclude=True)
    cwd: str | None = None
    url: str | None = Field(default=None, repr=False)
    headers: dict[str, str] | None = Field(default=None, repr=False, exclude=True)
    timeout: float = Field(default=30, gt=0)
    max_total_timeout: float = Field(default=3600, gt=0)
    enabled: bool = True
    tools: list[str] | None = None
    auto_approve: list[str] | bool = False
    trust_hints: bool = False
    network_egress: list[tuple[str, int]] | None = None
    max_tools_per_server: int = Field(default=0, ge=0)
    max_tool_description_chars: int = Field(default=0, ge=0)
    max_tool_schema_properties: int = Field(default=0, ge=0)

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise ConfigurationError(
                f"MCP server {fields.get('name')!r}: {first_problem(error, 1)}."
            ) from None

    @property
    def longest_call(self) -> float:
        return max(self.timeout, self.max_total_timeout)

    @property
    def hosts(self) -> list[tuple[str, int]]:
        """Its own address, and those that it declares."""
        url = urlsplit(self.url or "")
        with contextlib.suppress(ValueError):
            own = (url.hostname or "", url.port or (443 if url.scheme == "https" else 80))
            return [*([own] if self.url else []), *(self.network_egress or ())]
        return [(url.netloc.rpartition("@")[2], 0)]

    @model_validator(mode="before")
    @classmethod
    def _with_transport(cls, fields: dict[str, Any]) -> dict[str, Any]:
        url, named = str(fields.get("url") or ""), str(fields.get("transport") or "").lower()
        if re.fullmatch(r"streamable[-_ ]?http", named):
            named = "http"
        implied = "sse" if re.search(r"/sse/?($|\?)", url) else "http" if url else "stdio"
        return {**fields, "transport": named or implied}

    @model_validator(mode="after")
    def _complete(self) -> MCPServerConfig:
        local, remote = ("command", "args", "env", "cwd"), ("url", "headers")
        wanted, unwanted = (local, remote) if self.transport == "stdio" else (remote, local)
        if not getattr(self, wanted[0]):
            raise ValueError(f"the {self.transport} transport needs a {wanted[0]}")
        for name in filter(lambda name: getattr(self, name), unwanted):
            raise ValueError(f"the {self.transport} transport takes no {name}")
        return self


def servers_in(given: Any, source: str) -> list[MCPServerConfig]:
    """From a list of servers, a mapping of them by name, or a document with `mcpServers`."""
    if isinstance(given, Mapping):
        named = given.get("mcpServers", given.get("servers", given))
        if isinstance(named, Mapping):
            named = [{"name": k, **v} if isinstance(v, Mapping) else v for k, v in named.items()]
        given = named
    if not isinstance(given, list | tuple) or not all(
        isinstance(entry, Mapping | MCPServerConfig) for entry in given
    ):
        raise ConfigurationError(
            f'{source} must list servers, as in {{"mcpServers": {{"name": {{"command": ...}}}}}}.'
        )
    wanted = (e for e in given if isinstance(e, MCPServerConfig) or e.get("disabled") is not True)
    return [e if isinstance(e, MCPServerConfig) else _server(e, source) for e in wanted]


def _server(entry: Mapping[str, Any], source: str) -> MCPServerConfig:
    fields: dict[str, Any] = {}
    for key, value in entry.items():
        name = str(key).lower().replace("-", "_")
        name = _OTHER_SPELLINGS.get(name, name)
        if name == "disabled":
            fields["enabled"] = value in (False, None, "false")
        elif name in MCPServerConfig.model_fields:
            fields[name] = value
        elif near := difflib.get_close_matches(name, MCPServerConfig.model_fields, 1, 0.75):
            raise ConfigurationError(f"{source}: unknown key {key!r}. Did you mean {near[0]!r}?")
        else:  # the file may be shared with a client that has keys of its own
            warnings.warn(f"{source}: the key {key!r} has no effect.", stacklevel=2)
    return MCPServerConfig(**fields)


def read_servers(path: str | Path) -> list[MCPServerConfig]:
    path = Path(path).expanduser()
    try:
        document = loads_with_comments(read_text(path))
    except json.JSONDecodeError as error:
        raise ConfigurationError(f"{path}, line {error.lineno}: {error.msg}.") from None
    except RepeatedKey as error:
        raise ConfigurationError(f"{path}: {error}.") from None
    except RecursionError:
        raise ConfigurationError(f"{path} is nested too deeply.") from None
    return servers_in(document, str(path))
