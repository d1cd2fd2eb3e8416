"""Finds and reads the files in which editors and desktop clients list MCP servers."""

from __future__ import annotations

import contextlib
import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairlib.core.errors import ConfigurationError
from fairlib.core.files import read_text
from fairlib.core.json_files import RepeatedKey, loads_with_comments
from fairlib.core.mcp_settings import MCPServerConfig, entries_in, server_from
from fairlib.core.trust import Request

# Where two have a server of one name, the earlier file wins. `fair mcp add` writes the first.
PROJECT_FILES = (".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json")


class ServersLeftOut(UserWarning):
    """A file lists servers that are not used, because it is broken or not trusted."""


def read_document(path: Path) -> Any:
    """The part of a file that is about MCP. An editor's settings hold it among other things."""
    try:
        document = loads_with_comments(text := read_text(path))
    except json.JSONDecodeError as error:
        if text.strip() and error.doc.strip():
            raise ConfigurationError(f"{path}, line {error.lineno}: {error.msg}.") from None
        return {}
    except RepeatedKey as error:
        raise ConfigurationError(f"{path}: {error}.") from None
    except RecursionError:
        raise ConfigurationError(f"{path} is nested too deeply.") from None
    for key in ("customizations", "vscode", "settings", "mcp"):
        inner = document.get(key) if isinstance(document, Mapping) else None
        is_the_list = isinstance(document, Mapping) and document.keys() & {"servers", "mcpServers"}
        if isinstance(inner, Mapping) and not is_the_list and not _is_server(inner):
            document = inner
    if not isinstance(document, Mapping) or document.keys() & {"servers", "mcpServers"}:
        return document
    if "mcp.servers" in document:
        return {"servers": document["mcp.servers"], "inputs": document.get("mcp.inputs")}
    return {name: entry for name, entry in document.items() if _is_server(entry)}


def _is_server(entry: Any) -> bool:
    return isinstance(entry, Mapping) and any(k.lower().endswith(("command", "url")) for k in entry)


def read_servers(path: str | Path) -> list[MCPServerConfig]:
    """A broken entry is left out with a warning, unless no other is left."""
    path = Path(path).expanduser()
    document = read_document(path)
    if not document:
        warnings.warn(f"{path} lists no MCP servers.", stacklevel=2)
    return _servers(document, path)


def _servers(document: Any, path: Path) -> list[MCPServerConfig]:
    servers, problems = [], []
    for entry in entries_in(document, str(path)):
        try:
            servers.append(server_from(entry, str(path), _workspace_of(path)))
        except ConfigurationError as error:
            problems.append(error)
    if problems and not servers:
        raise problems[0]
    for problem in problems:
        warnings.warn(f"{problem} The server is left out.", ServersLeftOut, stacklevel=3)
    return servers


def _workspace_of(path: Path) -> str | None:
    """The project that a file is part of. One in the home folder serves all projects."""
    folder = path.absolute().parent
    if folder.name in (".vscode", ".cursor", ".devcontainer"):
        folder = folder.parent
    elif path.name != PROJECT_FILES[0] and path.suffix != ".code-workspace":
        return None
    return None if folder == Path.home() and folder != Path.cwd() else str(folder)


def request_of(path: Path) -> Request:
    document = read_document(path) if path.is_file() else {}
    return Request(
        path, document if entries_in(document, str(path)) and isinstance(document, Mapping) else {}
    )


def project_requests(folder: Path) -> list[Request]:
    """These files start programs, so each waits for trust. One that is broken starts none."""
    requests = []
    for name in PROJECT_FILES:
        with contextlib.suppress(ConfigurationError):
            requests.append(request_of(folder / name))
    return requests


def project_servers() -> list[MCPServerConfig]:
    """Those of the working folder's trusted files."""
    servers = []
    for path in map(Path, PROJECT_FILES):
        try:
            if (request := request_of(path)).is_settled:
                servers += _servers(request.asks, path)
            else:
                problem = f"{path} is not trusted, so its servers are not used"
                cure = "Read it, and run `fair trust`."
                warnings.warn(f"{problem}. {cure}", ServersLeftOut, stacklevel=1)
        except ConfigurationError as error:
            warnings.warn(f"{error} The file is not used.", ServersLeftOut, stacklevel=1)
    return servers
