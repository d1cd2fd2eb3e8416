"""`fair batch`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fairlib.agents.agent import Agent
from fairlib.agents.state import signature
from fairlib.apps.choice import Choice
from fairlib.apps.terminal import note, progress_bar
from fairlib.core.errors import InputError, describe
from fairlib.core.files import read_text, save_text
from fairlib.core.message import Usage
from fairlib.core.sync import run_sync
from fairlib.core.types import Result
from fairlib.retrieval.formats.tables import csv_rows
from fairlib.tools.results import json_ready

_PROMPT_NAMES, _KEY_NAMES = ("prompt", "input", "question"), ("key", "id")
Entry = tuple[int, Any]


def _table_entries(text: str, path: Path) -> Iterator[Entry]:
    header: list[str] = []
    for number, row in enumerate(csv_rows(text), 1):
        names = [cell.strip().lower() for cell in row]
        if any(row[len(header) :]) and header:
            raise InputError(
                f"{path}, row {number}: it has more cells than the header: quote its text."
            )
        if header and any(names) and names != header:
            yield number, dict(zip(header, row, strict=False))
        elif not header and set(names) & set(_PROMPT_NAMES):
            header = names
    if not header:
        raise InputError(f"{path} has no column named prompt.")


def _entries(path: Path) -> Iterator[Entry]:
    text, suffix = read_text(path), path.suffix.lower()
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    number = 0
    try:
        if suffix in (".csv", ".tsv"):
            yield from _table_entries(text, path)
        elif suffix == ".json" and isinstance(data := json.loads(text), dict):
            yield from ((n, {"key": key, "prompt": data[key]}) for n, key in enumerate(data, 1))
        elif suffix == ".json":
            yield from enumerate(data if isinstance(data, list) else [None], 1)
        else:
            for number, line in lines:
                yield number, json.loads(line) if suffix in (".jsonl", ".ndjson") else line
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {number or error.lineno}: broken JSON ({error.msg})."
        ) from None


def read_prompts(path: Path) -> dict[str, str]:
    """Without a key, an entry's is its number among the entries."""
    prompts: dict[str, str] = {}
    for number, entry in _entries(path):
        fields = (
            {str(k).lower(): v for k, v in entry.items()}
            if isinstance(entry, dict)
            else {"prompt": entry}
        )
        prompt = next((fields[name] for name in _PROMPT_NAMES if name in fields), None)
        keys = (fields[name] for name in _KEY_NAMES if fields.get(name) not in (None, ""))
        key = str(next(keys, len(prompts) + 1)).strip()
        if not (isinstance(prompt, str) and prompt.strip()):
            raise InputError(f"{path}, entry {number}: it has no prompt.")
        if key in prompts:
            raise InputError(f"{path}, entry {number}: the key {key!r} stands twice.")
        prompts[key] = prompt.strip()
    if not prompts:
        raise InputError(f"{path} holds no prompts.")
    return prompts


def _line(key: str, result: Result[Any]) -> dict[str, Any]:
    error = describe(result.error) if result.error else None
    if result.pending:
        error = f"It waits for approval: see `fair sessions show {result.session_id}`."
    return {"key": key, "output": json_ready(result.output), "error": error, "cost": result.cost}


def default_id(path: Path, choice: Choice, agent: Agent) -> str:
    """Another for another agent, but not for another address of its model or its store."""
    made_of = (
        agent.model.describe_config().model_name,
        asdict(replace(choice, store=None, base_url=None)),
        agent.instructions if isinstance(agent.instructions, str) else None,
        [module.name for module in agent.modules],
        sorted(agent.tools.get_all_tools()),
    )
    return f"{path.stem}-{signature(path.resolve(), *made_of)[:8]}"


def run(agent: Agent, prompts: dict[str, str], id: str, concurrency: int, out: Path | None) -> bool:
    """Whether every item has an answer."""
    if any(info.id.startswith(f"{id}/") for info in run_sync(agent.store.sessions(None))):
        note(f"Unchanged prompts keep their answers from batch {id}. A new --id asks them again.")
    lines: dict[str, dict[str, Any]] = {}
    used = Usage()
    with progress_bar("Running") as advance:
        advance(0, len(prompts), "")
        for key, result in agent.map(prompts, concurrency=concurrency, id=id):
            lines[key], used = _line(key, result), used + result.usage
            advance(len(lines), len(prompts), key)
    text = "".join(json.dumps(lines[key]) + "\n" for key in prompts)
    if out:
        save_text(out, text)
    else:
        print(text, end="")
    failed = sum(bool(line["error"]) for line in lines.values())
    cost = "" if used.cost is None else f", ${used.cost:.4f}"
    again = " Run it again to retry those." if failed else ""
    note(f"Batch {id}: {len(lines) - failed} answered, {failed} failed{cost}.{again}")
    return not failed
