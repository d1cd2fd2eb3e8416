"""`fair batch`."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fairlib.agents.agent import Agent
from fairlib.agents.batches.batch import Batch
from fairlib.apps.choice import Choice
from fairlib.apps.terminal import note, progress_bar
from fairlib.core.errors import InputError, describe
from fairlib.core.files import save_text
from fairlib.core.message import Usage
from fairlib.core.sync import iter_sync, run_sync
from fairlib.core.types import Result
from fairlib.storage.session_state import signature
from fairlib.tools.results import json_ready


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


def run(batch: Batch, prompts: dict[str, str], id: str, concurrency: int, out: Path | None) -> bool:
    """Whether every item has an answer."""
    lines: dict[str, dict[str, Any]] = {}
    used, can_retry = Usage(), False
    with progress_bar("Running") as advance:
        advance(0, len(prompts), "")
        for key, result in iter_sync(batch.results(concurrency)):
            lines[key], used = _line(key, result), used + result.usage
            can_retry |= bool(lines[key]["error"]) and not isinstance(result.error, InputError)
            advance(len(lines), len(prompts), key)
    text = "".join(json.dumps(lines[key]) + "\n" for key in prompts)
    if out:
        save_text(out, text)
    else:
        print(text, end="", flush=True)
    run_sync(batch.finish())
    if batch.reused:
        note(f"{batch.reused} prompts keep their answers from batch {id}. --fresh asks them again.")
    failed = sum(bool(line["error"]) for line in lines.values())
    cost = "" if used.cost is None else f", ${used.cost:.4f}"
    again = " Run it again to retry those." if can_retry else ""
    note(f"Batch {id}: {len(lines) - failed} answered, {failed} failed{cost}.{again}")
    return not failed
