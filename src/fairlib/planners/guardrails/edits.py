"""Leads a small model through an edit with the built-in file tools.

Left alone, it appends where it should replace, rewrites the file to add a line, and patches text
that it has not read. It can tell which of these a request wants.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

from fairlib.core.message import Action
from fairlib.core.schema import exact_object
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import leaves, paths_in, stands_in, written
from fairlib.planners.guardrails.candidates import candidates, held
from fairlib.planners.guardrails.choices import LIKELY, SURE, quoted
from fairlib.planners.guardrails.keys import PATH, kind_of
from fairlib.planners.guardrails.leads import new_look_ups
from fairlib.planners.guardrails.message_kind import has_condition, message_kind
from fairlib.planners.guardrails.task import Goal, Made, Objection, Task

_LIST, _READ, _WRITE, _PATCH = "list_tree", "read_files", "write_files", "apply_patch"
_DELETE = "delete_path"
# Of a longer file, the model copies the old text freely.
_MOST_LINES, _LONGEST_LINE = 200, 300
# "Review it and say what to change" is taken for an order to edit, with odds below this.
_PLAINLY = 0.85
_WORD = re.compile(r"\w{3,}")
_TEXT = {"type": "string"}


async def check_edit(task: Task, call: Action) -> Objection | None:
    if call.tool_name not in (_WRITE, _PATCH, _DELETE) or not _applies(task):
        return None
    if any(each.guardrail == "edits" and not each.goal for each in task.objections):
        return None  # it was written under the grammar that this check asked for
    return await _lead(task, call)


async def pursue_edit(task: Task) -> Objection | None:
    """The next call for an edit that waits for a listing or a read."""
    if not (task.made and _applies(task)) or task.made[-1].failed:
        return None
    is_waiting = task.goal and task.goal.tool in (_WRITE, _PATCH)
    return await _lead(task, None) if is_waiting else None


async def check_unedited(task: Task) -> Objection | None:
    """The model answers, perhaps with the new code, though it was told to change a named file."""
    is_untried = all(made.is_read and not made.failed for made in task.made)
    if _applies(task) and is_untried and paths_in(task.question.typed):
        is_order = (await message_kind(task)).of("order") >= _PLAINLY
        return await _lead(task, None) if is_order and not await has_condition(task) else None
    return None


async def _lead(task: Task, call: Action | None) -> Objection | None:
    """The call that the request needs next, unless `call` is that one."""
    material = f"Request: {quoted(task.question.typed)}"
    wish = await task.ask_of_question("guardrail_edit_kind", material)
    given = list(leaves("", replayed_arguments(call))) if call else []
    paths = [str(value) for name, value in given if kind_of(name) == PATH]
    if wish.of("add") >= SURE:
        appends = call and call.tool_name == _WRITE and all(f.get("append") for f in _files(call))
        is_meant = all(_is_placed(task, path) for path in paths)
        return None if appends and is_meant else _append(task)
    if wish.of("change", "line") < LIKELY:
        return None
    texts = [made.result for made in _reads(task)]
    olds = [str(value) for name, value in given if name == "old"]
    is_read = olds and all(any(old in text for text in texts) for old in olds)
    drops_a_line = wish.of("line") >= LIKELY
    leaves_a_gap = drops_a_line and not all("\n" in old for old in olds)
    if is_read and not leaves_a_gap and all(stands_in(path, texts) for path in paths):
        return None
    return _patch(task, paths, drops_a_line)


def _applies(task: Task) -> bool:
    has_tools = {_READ, _WRITE, _PATCH} <= task.shown.keys()
    return has_tools and task.exchange.uses("edits") and not task.writes


def _append(task: Task) -> Objection | None:
    paths = paths_in(task.question.typed) or _listed(task)
    if not paths:
        return _look_first(task, _WRITE, _listing(task))
    file = exact_object(path={"enum": paths}, content=_TEXT, append={"enum": [True]})
    return _force(task, _WRITE, files=_list_of(file))


def _patch(task: Task, paths: list[str], drops_a_line: bool) -> Objection | None:
    if not (reads := _reads(task)):
        paths = [path for path in paths if _is_placed(task, path)] or paths_in(task.question.typed)
        has_tried = any(made.call.tool_name == _READ for made in task.made)
        if not paths or has_tried:
            paths = _listed(task)
        read = [written(made.call) for made in task.made if made.call.tool_name == _READ]
        paths = [path for path in paths if not stands_in(path, read)]
        if paths:
            return _look_first(task, _PATCH, (held(task.shown[_READ], {"paths": paths}),))
        return _look_first(task, _PATCH, _listing(task))
    text = "\n".join(made.result for made in reads)
    opened = [path for made in reads for path in replayed_arguments(made.call).get("paths", ())]
    whole = [ln for ln in text.splitlines() if ln.strip() and not ln.startswith(tuple(opened))]
    lines = [line.strip() for line in whole]
    # A word of the request may do if it ends a line, or stands in several places, as in renaming.
    counts = Counter(word for line in lines for word in _WORD.findall(line))
    asked = _WORD.findall(task.question.typed)
    words = [w for w in asked if counts[w] > 1 or any(line.endswith(w) for line in lines)]
    is_short = 0 < len(lines) <= _MOST_LINES and max(map(len, lines)) <= _LONGEST_LINE
    old = {"enum": list(dict.fromkeys([*lines, *whole, *words]))} if is_short else _TEXT
    everywhere = {"all": {"type": "boolean"}} if any(counts[word] > 1 for word in words) else {}
    edit = exact_object(old=old, new=_TEXT, **everywhere)
    if drops_a_line and is_short and len(whole) > 1:
        # With one of its line ends, or an empty line would stay.
        ended = [*(f"{line}\n" for line in whole[:-1]), f"\n{whole[-1]}"]
        edit = exact_object(old={"enum": list(dict.fromkeys(ended))}, new={"enum": [""]})
    return _force(task, _PATCH, path={"enum": opened}, edits=_list_of(edit))


def _listed(task: Task) -> list[str]:
    return [key.value for key in candidates(task, PATH) if _is_placed(task, key.value)]


def _listing(task: Task) -> tuple[ToolSpec, ...]:
    return tuple(tool for tool in new_look_ups(task) if tool.name == _LIST)


def _look_first(task: Task, tool: str, among: tuple[ToolSpec, ...]) -> Objection | None:
    reason = task.exchange.prompt("guardrail_read_first")
    return Objection("edits", reason, among, goal=Goal(tool, (PATH,))) if among else None


def _force(task: Task, tool: str, **fields: dict[str, object]) -> Objection:
    spec = replace(task.shown[tool], parameters=exact_object(**fields))
    return Objection("edits", task.go_on(), (spec,), task.exchange.prompt("guardrail_nothing_done"))


def _list_of(item: dict[str, object]) -> dict[str, object]:
    return {"type": "array", "items": item, "maxItems": 1}


def _reads(task: Task) -> list[Made]:
    """The reads of files that may be meant. One that was guessed at does not count."""
    reads = (made for made in task.made if made.call.tool_name == _READ and not made.failed)
    return [
        made
        for made in reads
        if any(
            _is_placed(task, str(path), made)
            for path in replayed_arguments(made.call).get("paths", ())
        )
    ]


def _is_placed(task: Task, path: str, before: Made | None = None) -> bool:
    """Whether the user has named the file, or it was chosen from a listing or a search."""
    earlier = task.made[: task.made.index(before)] if before else task.made
    others = (m for m in (*task.made_earlier, *earlier) if m.call.tool_name != _READ)
    found = [made.result for made in others if not made.failed]
    typed = [message.typed for message in task.history if message.is_question]
    return stands_in(path, [*typed, *found])


def _files(call: Action) -> list[dict[str, object]]:
    files = replayed_arguments(call).get("files")
    return [file for file in files if isinstance(file, dict)] if isinstance(files, list) else []
