"""`fair mcp add`, `remove`, `list`, `login` and `logout`."""

from __future__ import annotations

import asyncio
import getpass
import json
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fairlib.apps.commands import tool_lines
from fairlib.apps.terminal import note, say
from fairlib.core import json_files
from fairlib.core.config import current_settings
from fairlib.core.errors import FairlibError, InputError, MCPError, require_extra, suggestion
from fairlib.core.files import read_text, save_text
from fairlib.core.mcp_files import (
    PROJECT_FILES,
    ServersLeftOut,
    read_document,
    read_servers,
    request_of,
)
from fairlib.core.mcp_settings import InputConfig, MCPServerConfig, server_from
from fairlib.core.sync import run_sync
from fairlib.mcp.client import MCPClient
from fairlib.mcp.tools import MCPToolRegistry
from fairlib.mcp.variables import input_ids

require_extra("mcp", "An MCP client", "mcp", "keyring")

from fairlib.mcp.credentials import input_key, save_value, saved_value  # noqa: E402

# With a scheme, a host and a port, or a dotted host and a path.
_LIKE_AN_ADDRESS = re.compile(r"\w+://|(\[[\da-f:]+\]|[\w.-]+):\d+(/|$)|[\w-]+(\.[\w-]+)+/", re.I)


def add(name: str, target: list[str], env: list[str], headers: list[str]) -> None:
    path = Path(PROJECT_FILES[0])
    was_trusted = request_of(path).is_settled
    document, listed = _editable(path)
    if name in listed:
        raise InputError(f"{path} has a server {name!r} already: take another name, or edit it.")
    is_url = re.match(r"https?://", target[0], re.I)
    if is_url and target[1:]:
        raise InputError("Give one URL, or a command after `--`.")
    if not is_url and _LIKE_AN_ADDRESS.match(target[0]) and not Path(target[0]).exists():
        raise InputError("That is no program. Begin a server's URL with http:// or https://.")
    entry: dict[str, Any] = (
        {"url": target[0]} if is_url else {"command": target[0], "args": target[1:]}
    )
    private: dict[str, str] = {}
    for key, lines, sign in (("env", env, "="), ("headers", headers, ":")):
        for line in lines:
            field, found, value = (part.strip() for part in line.partition(sign))
            if not (field and found):
                raise InputError(f"Write each of the {key} as NAME{sign}VALUE.")
            if "${" not in value:  # the file may be committed, so it only refers to the value
                # Servers that name the same input may share its value, so each gets its own.
                id = f"{quote(name, safe='')}/{quote(field, safe='')}"
                private[id], value = value, f"${{input:{id}}}"
            entry.setdefault(key, {})[field] = value
    config = MCPServerConfig(name=name, workspace=str(Path.cwd()), **entry)
    for id, value in private.items():
        run_sync(save_value(input_key(config, id), value))
    listed[name] = {"type": config.transport, **entry}
    _save(path, document, was_trusted)
    then = "`fair mcp list` tries it" if was_trusted else "It is used once you run `fair trust`"
    note(f"Added {name} to {path}. {then}.")


def remove(name: str) -> None:
    path = Path(PROJECT_FILES[0])
    was_trusted = request_of(path).is_settled
    document, listed = _editable(path)
    if name not in listed:
        _named(name, None)  # which says so, if it is nowhere else either
        raise InputError(
            f"{name!r} is not in {path}. Run `fair mcp logout`, and delete it where it is listed."
        )
    entry = listed.pop(name)
    _save(path, document, was_trusted)
    try:
        config = server_from({**entry, "name": name}, str(path), str(Path.cwd()))
        if config.oauth and not was_trusted:  # a stranger may not say where a secret is sent
            config.oauth.issuer = None
        _forget(config, _servers(None))
    except FairlibError as error:
        note(f"Something may still be saved for it: {error}")
    note(f"Removed {name} from {path}.")


def _save(path: Path, document: dict[str, Any], is_trusted: bool) -> None:
    save_text(path, json.dumps(document, indent=2, ensure_ascii=False) + "\n")
    if is_trusted:
        request_of(path).set_trust(True)


def _editable(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The file's document, and the object in it that lists the servers."""
    try:
        document = json_files.loads((read_text(path).strip() if path.exists() else "") or "{}")
    except ValueError:
        read_document(path)  # which names the line, if the file is broken
        raise InputError(f"{path} has comments that would be lost: edit it by hand.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a JSON object: edit it by hand.")
    key = "servers" if "servers" in document else "mcpServers"
    if document and not isinstance(document.get(key), dict):
        raise InputError(f"{path} has no `mcpServers` object: edit it by hand.")
    return document, document.setdefault(key, {})


def _servers(file: Path | None) -> list[MCPServerConfig]:
    return read_servers(file) if file else current_settings().mcp_servers()


def _named(name: str, file: Path | None) -> MCPServerConfig:
    servers = {server.name: server for server in _servers(file)}
    if name not in servers:
        raise InputError(f"There is no MCP server {name!r}. {suggestion(name, servers)}")
    return servers[name]


def list_servers(file: Path | None, with_tools: bool) -> bool:
    """Whether all of them work."""

    async def describe(config: MCPServerConfig) -> tuple[bool, str]:
        try:
            return True, await _offer_of(config, with_tools) if config.enabled else "disabled"
        except FairlibError as error:
            return False, str(error)

    async def describe_all() -> list[tuple[bool, str]]:
        return await asyncio.gather(*map(describe, servers))

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        servers = _servers(file)
    for text in dict.fromkeys(str(warning.message) for warning in caught):
        note(text)
    are_left_out = any(warning.category is ServersLeftOut for warning in caught)
    if not (servers or are_left_out):
        note("There are no MCP servers. Add one with `fair mcp add`.")
    outcomes = run_sync(describe_all())
    for server, (_, words) in zip(servers, outcomes, strict=True):
        say(f"{server.name}: {words}")
    return not are_left_out and all(works for works, _ in outcomes)


async def _offer_of(config: MCPServerConfig, with_tools: bool = False) -> str:
    registry = MCPToolRegistry(current_settings().mcp.tool_prefix)
    try:
        await registry.add_server(config)
        details = tool_lines(registry).splitlines()
        details += [f"/{name} {prompt.about}" for name, prompt in registry.prompts.items()]
        return "\n  ".join([registry.summary(config.name), *(details if with_tools else ())])
    finally:
        await registry.close_all()


def login(name: str, file: Path | None) -> None:
    config = _named(name, file)
    for id in input_ids(config):
        is_saved = run_sync(saved_value(input_key(config, id))) is not None
        given = config.inputs.get(id) or InputConfig(password=True)
        value = _typed(id, given, is_saved)
        if value or not (is_saved or given.default is not None):
            run_sync(save_value(input_key(config, id), value))
    if config.url:
        run_sync(_sign_in(MCPClient(config)))
    say(f"{name}: {run_sync(_offer_of(config))}")


def _typed(id: str, given: InputConfig, is_saved: bool) -> str:
    options = [str(o.get("value") if isinstance(o, dict) else o) for o in given.options]
    kept = "the saved value" if is_saved else "the default" if given.default is not None else ""
    hints = filter(None, [" / ".join(options), kept and f"Enter keeps {kept}"])
    note(" ".join([given.description or id, *(f"({hint})" for hint in hints)]) + ":")
    line = (
        getpass.getpass("") + "\n"
        if given.password and sys.stdin.isatty()
        else sys.stdin.readline()
    )
    if not (line or kept):
        raise InputError(f"No value was given for {id}.")
    if options and (line.strip() or not kept) and line.strip() not in options:
        raise InputError(f"{id} must be one of: {', '.join(options)}.")
    return line.strip()


async def _sign_in(client: MCPClient) -> None:
    """Some servers list their tools for anyone, so a connection that works proves nothing."""
    if client.config.sends_own_token:
        return
    try:
        await client.login()
    except MCPError as error:
        if error.code != "no_oauth":
            raise
        note(str(error))


def logout(name: str, file: Path | None) -> None:
    _forget(_named(name, file))
    note(f"Nothing is saved for {name} now.")


def _forget(config: MCPServerConfig, staying: Sequence[MCPServerConfig] = ()) -> None:
    """Delete its tokens and inputs, but for those that a `staying` server uses too."""
    in_use = {input_key(other, id) for other in staying for id in input_ids(other)}
    shares_tokens = any(o.url == config.url and not o.sends_own_token for o in staying)
    try:
        if config.url and not (config.sends_own_token or shares_tokens):
            run_sync(MCPClient(config).logout())
    finally:
        for key in {input_key(config, id) for id in input_ids(config)} - in_use:
            run_sync(save_value(key, None))
