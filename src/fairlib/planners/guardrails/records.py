"""Whether a key is of the record that the user means. A small model takes the first of a list."""

from __future__ import annotations

import re
from collections import Counter

from fairlib.core.message import Action
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import is_name, leaves, stands_in, stems, written
from fairlib.planners.guardrails.candidates import candidates, held
from fairlib.planners.guardrails.choices import LIKELY, MOST_OPTIONS, SURE, Odds, numbered, odds_of
from fairlib.planners.guardrails.keys import PATH, Key, kind_of
from fairlib.planners.guardrails.message_kind import asks_for_several
from fairlib.planners.guardrails.task import Objection, Task

_WORD = re.compile(r"\w+")
# The model calls many a clear request unclear. That it picks one record in both orders says more.
_CLEAR, _EVEN = 0.4, 0.55


async def check_record(task: Task, call: Action, tool: ToolSpec) -> Objection | None:
    keys = _keys_given(task, call)
    for name, (value,) in keys.items():
        if stands_in(value, task.said) or name in task.chosen:
            continue
        if _is_for_a_write(task, tool) and _has_namesake(task, name, value):
            return _ask_which(task)
        rivals = _rivals(task, tool, name, value)
        if not 1 < len(rivals) <= MOST_OPTIONS:
            continue
        if not _are_alike(task, rivals) and await asks_for_several(task):
            continue  # the others may fit another part of the request
        odds = await _odds_for(task, _differences(list(rivals.values())))
        if odds.of("all") >= LIKELY:
            continue
        chances = {key: odds.of(str(number)) for number, key in enumerate(rivals, 1)}
        best = max(chances, key=chances.__getitem__)
        share = chances[best] / (sum(chances.values()) or 1)
        is_clear = share > _EVEN and share - odds.of("unclear") / 2 > _CLEAR
        is_clear &= not _has_namesake(task, name, value)
        if is_clear and best != value and share >= SURE:
            task.chosen.add(name)
            return Objection("records", task.go_on(), (held(tool, keys | {name: [best]}),))
        has_doubt = odds.of("unclear") + chances[best] > 0 and not (is_clear and best == value)
        if has_doubt and not task.is_read(tool.name):
            return _ask_which(task)
    return None


def _ask_which(task: Task) -> Objection:
    reason = task.exchange.prompt("guardrail_which_one")
    return Objection("records", reason, (), reason)


def _is_for_a_write(task: Task, tool: ToolSpec) -> bool:
    return bool(task.is_read(tool.name) and task.goal and not task.is_read(task.goal.tool))


def _has_namesake(task: Task, name: str, value: str) -> bool:
    """Whether the user's words are as much of another person's name, and all that sets it apart."""
    said = set(_WORD.findall(" ".join(task.said).casefold()))
    rows = {key.value: key for key in candidates(task, name) if key.is_first}
    told = {key: said & set(_WORD.findall(each.row.casefold())) for key, each in rows.items()}
    mine = told.get(value)
    same = [rows[key] for key in rows if mine and told[key] == mine]
    names = [{v for _, v in key.details if is_name(v) and " " in v} for key in same]
    fitting = {n for each in names for n in each if said & set(_WORD.findall(n.casefold()))}
    return len(fitting) > 1


async def check_rest(task: Task) -> Objection | None:
    """A small model stops after one record, where the request is about each that fits."""
    last = task.made[-1]
    tool = task.shown.get(last.call.tool_name)
    if not (tool and last.changed_something and task.exchange.uses("records")):
        return None
    keys = _keys_given(task, last.call)
    for name, (value,) in keys.items():
        rivals = {} if stands_in(value, task.said) else _rivals(task, tool, name, value)
        others = [key for key in rivals if key != value]
        if others and len(rivals) <= MOST_OPTIONS and _are_alike(task, rivals):
            odds = await _odds_for(task, _differences(list(rivals.values())))
            if odds.of("all") >= LIKELY:
                return Objection("records", task.go_on(), (held(tool, keys | {name: others}),))
    return None


def _keys_given(task: Task, call: Action) -> dict[str, list[str]]:
    """The key parameters that have one value."""
    given = list(leaves("", replayed_arguments(call)))
    counts = Counter(name for name, _ in given)
    return {
        name: [str(value)]
        for name, value in given
        if counts[name] == 1
        if task.facts.is_key(name)
        or any(k.kinds and k.value == value for k in candidates(task, name))
    }


def _are_alike(task: Task, rivals: dict[str, Key]) -> bool:
    said = stems(task.question.typed)
    return len({frozenset(stems(key.row) & said) for key in rivals.values()}) == 1


def _differences(keys: list[Key]) -> list[str]:
    """Each record, by the fields that set it apart. Its key would only distract the model."""
    common = set.intersection(*(set(key.details) for key in keys))
    return [
        ", ".join(
            f"{name}: {value}" if name else value
            for name, value in key.details
            if (name, value) not in common and (name, value) != (key.field or None, key.value)
        )
        or key.value
        for key in keys
    ]


def _rivals(task: Task, tool: ToolSpec, name: str, value: str) -> dict[str, Key]:
    """This record, and those that fit the user's words at least as well."""
    kind = kind_of(name)
    own = next((key for key in reversed(task.keys) if key.value == value and key.is_first), None)
    if own is None or (kind == PATH and not task.is_read(tool.name)):
        return {}
    # Its rivals come from the same tool. One that has had its call is done.
    results = [*task.made_earlier, *task.made]
    listing = [made for made in results if own in task.keys_of(made)][-1]
    pages = [made for made in task.made if made.call.tool_name == listing.call.tool_name]
    done = [written(made.call) for made in task.made if made.call.tool_name == tool.name]
    fitting = set(candidates(task, name))
    rows = {
        key.value: key
        for made in (listing, *pages)
        for key in task.keys_of(made)
        if key.is_first and key in fitting
        if key.value == value or not (done and stands_in(key.value, done))
    }
    for words in (stems(task.question.typed), stems(" ".join(task.said))):
        shared = {key: stems(each.row) & words for key, each in rows.items()}
        if any(shared.values()):
            break
    mine = shared.get(value, set())
    better = {key: rows[key] for key in rows if mine < shared[key]}
    most = max((len(shared[key]) for key in better), default=len(mine))
    # A read does no harm, so only a clearly better record is worth the question.
    tied = () if task.is_read(tool.name) else (key for key in rows if shared[key] == mine)
    others = [key for key in better if len(shared[key]) == most] or tied
    return {key: rows[key] for key in (value, *others) if key in rows}


async def _odds_for(task: Task, rows: list[str]) -> Odds:
    """It is asked in both orders, since it leans towards a place in the list."""
    odds = Odds()
    for order in (rows, rows[::-1]):
        reply = await odds_of(
            task.exchange, "guardrail_which_record", numbered(order, task.request)
        )
        for label in ("all", "unclear"):
            odds[label] = odds.get(label, 0) + reply.of(label) / 2
        for place in range(1, len(rows) + 1):
            label = str(place if order is rows else len(rows) + 1 - place)
            odds[label] = odds.get(label, 0) + reply.of(str(place)) / 2
    return odds
