"""Leads a small model through an edit with the built-in file tools.

Left alone, it appends where it should replace, rewrites the file to add a line, and patches text
that it has not read. It can tell which of these a request wants.
"""

from __future__ import annotations

import re
from dataclasses import replace

from fairlib.core.message import PUT_OFF, Action
from fairlib.core.schema import exact_object
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import leaves, paths_in, stands_in, written
from fairlib.planners.guardrails.candidates import candidates, held
from fairlib.planners.guardrails.choices import LIKELY, POSSIBLE, SURE, quoted
from fairlib.planners.guardrails.keys import PATH, kind_of
from fairlib.planners.guardrails.leads import new_look_ups
from fairlib.planners.guardrails.message_kind import has_condition, message_kind
from fairlib.planners.guardrails.old_texts import edit_schema, lines_before
from fairlib.planners.guardrails.task import Goal, Made, Objection, Task

_LIST, _READ, _WRITE, _PATCH = "list_tree", "read_files", "write_files", "apply_patch"
_DELETE, _MOVE = "delete_path", "move_path"
_TABLES = (".csv", ".tsv")
_TWO_COLUMNS = re.compile(r"[,;|\t] *[^,;|\s]")
# "Review it and say what to change" is taken for an order to edit, with odds below this.
_PLAINLY = 0.85


async def check_edit(task: Task, call: Action) -> Objection | None:
    if task.exchange.uses("edits") and _undoes_a_patch(task, call):
        return Objection("edits", "The file has been changed already.", ())
    if call.tool_name not in (_WRITE, _PATCH, _DELETE, _MOVE) or not _applies(task):
        return None
    # If so, it was written under the grammar that this check asked for.
    was_led = any(each.guardrail == "edits" and not each.goal for each in task.objections)
    return (None if was_led else await _lead(task, call)) or _narrow_down(task, call)


async def pursue_edit(task: Task) -> Objection | None:
    """The next call for an edit that waits for a listing or a read."""
    if not (task.made and _applies(task)):
        return None
    if (last := task.made[-1]).failed:
        # A table that was read only for its columns may be a new one.
        was_put_off = _WRITE in task.history[-2].metadata.get(PUT_OFF, ())
        return _append(task) if was_put_off and last.call.tool_name == _READ else None
    is_waiting = task.goal and task.goal.tool in (_WRITE, _PATCH)
    return await _lead(task, None) if is_waiting else None


async def check_unedited(task: Task) -> Objection | None:
    """The model answers, perhaps with the new code, though it was told to change a known file."""
    is_untried = all(made.is_read and not made.failed for made in task.made)
    if _applies(task) and is_untried and (paths_in(task.question.typed) or _listed(task)):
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
        if tables := _unread_tables(task, paths if paths and is_meant else _appendable(task)):
            return _look_first(task, _WRITE, (held(task.shown[_READ], {"paths": tables}),))
        return None if appends and is_meant and not _header(task) else _append(task)
    # To take a line out where the file was meant loses less than the reverse.
    deletes = call is not None and call.tool_name == _DELETE
    drops_a_line = wish.of("line") >= (POSSIBLE if deletes else LIKELY)
    if wish.of("change", "line") < LIKELY and not drops_a_line:
        return None
    texts = [made.result for made in _reads(task)]
    olds = [str(value) for name, value in given if name == "old"]
    is_read = olds and all(any(old in text for text in texts) for old in olds)
    leaves_a_gap = drops_a_line and not all("\n" in old for old in olds)
    if is_read and not leaves_a_gap and all(stands_in(path, texts) for path in paths):
        return None
    return _patch(task, paths, drops_a_line)


def _narrow_down(task: Task, call: Action) -> Objection | None:
    """Told that its line is there twice, a small model changes both."""
    values = list(leaves("", replayed_arguments(call), with_flags=True))
    given = dict(values)
    path, old, new = (str(given.get(name, "")) for name in ("path", "old", "new"))
    is_one = sum(name == "old" for name, _ in values) == 1
    if not (is_one and old.strip()) or given.get("all") or _opened(task) != [path]:
        return None
    if (lead := lines_before(old, _lines(task), _request(task))) is None:
        return None
    edit = exact_object(old={"enum": [lead + old]}, new={"enum": [lead + new]})
    return _force(task, _PATCH, path={"enum": [path]}, edits=_list_of(edit))


def _undoes_a_patch(task: Task, call: Action) -> bool:
    """After its patch, a small model may write the whole file anew from memory."""
    patches = (m.call for m in task.made if m.call.tool_name == _PATCH and not m.failed)
    patched = [replayed_arguments(patch).get("path") for patch in patches]
    files = _files(call) if call.tool_name == _WRITE else []
    for file in files:
        if file.get("path") in patched and not file.get("append"):
            reads = (m.result for m in _reads(task) if m.result.startswith(str(file["path"])))
            lines = set(next(reads, "").splitlines()[1:]) - {""}
            # With one line changed, it may be the edit that the patch has missed.
            if len(lines - set(str(file.get("content")).splitlines())) > 1:
                return True
    return False


def _applies(task: Task) -> bool:
    has_tools = {_READ, _WRITE, _PATCH} <= task.shown.keys()
    return has_tools and task.exchange.uses("edits") and not task.writes


def _unread_tables(task: Task, paths: list[str]) -> list[str]:
    """A row that is written blind has other columns than the file."""
    return [] if _has_tried_a_read(task) else list(filter(_is_table, paths))


def _has_tried_a_read(task: Task) -> bool:
    return any(made.call.tool_name == _READ for made in task.made)


def _is_table(path: str) -> bool:
    return path.lower().endswith(_TABLES)


def _appendable(task: Task) -> list[str]:
    return paths_in(task.question.typed) or _listed(task)


def _append(task: Task) -> Objection | None:
    paths = _appendable(task)
    if not paths:
        return _look_first(task, _WRITE, _listing(task))
    file = exact_object(path={"enum": paths}, content={"type": "string"}, append={"enum": [True]})
    objection = _force(task, _WRITE, files=_list_of(file))
    if not (header := _header(task)):
        return objection
    told = {"columns": quoted(header), "request": quoted(task.question.typed)}
    return replace(objection, reason=task.exchange.prompt("guardrail_add_row", **told))


def _header(task: Task) -> str:
    """The first line with columns, if the opened file is a table. A title may stand above it."""
    opened = _opened(task)
    if len(opened) != 1 or not _is_table(opened[0]):
        return ""
    return next(filter(_TWO_COLUMNS.search, _lines(task)), "")


def _patch(task: Task, paths: list[str], drops_a_line: bool) -> Objection | None:
    if not _reads(task):
        paths = [path for path in paths if _is_placed(task, path)] or paths_in(task.question.typed)
        if not paths or _has_tried_a_read(task):
            paths = _listed(task)
        read = [written(made.call) for made in task.made if made.call.tool_name == _READ]
        paths = [path for path in paths if not stands_in(path, read)]
        if paths:
            return _look_first(task, _PATCH, (held(task.shown[_READ], {"paths": paths}),))
        return _look_first(task, _PATCH, _listing(task))
    edit = edit_schema(_lines(task), _request(task), drops_a_line)
    return _force(task, _PATCH, path={"enum": _opened(task)}, edits=_list_of(edit))


def _opened(task: Task) -> list[str]:
    return [
        path for made in _reads(task) for path in replayed_arguments(made.call).get("paths", ())
    ]


def _request(task: Task) -> str:
    """Without the files' names, which say nothing of a place in them."""
    text = task.question.typed
    for path in _opened(task):
        text = text.replace(path, "")
    return text


def _lines(task: Task) -> list[str]:
    """The lines of the opened files, without the heading that a read gives each."""
    text, opened = "\n".join(made.result for made in _reads(task)), tuple(_opened(task))
    return [line for line in text.splitlines() if not line.startswith(opened)]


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
