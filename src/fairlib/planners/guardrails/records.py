"""Whether a key is of the record that the user means. A small model takes the first of a list."""

from __future__ import annotations

from fairlib.core.message import Action
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import leaves, stands_in, stems, written
from fairlib.planners.guardrails.candidates import candidates, held
from fairlib.planners.guardrails.choices import LIKELY, MOST_OPTIONS, SURE, Odds, numbered, odds_of
from fairlib.planners.guardrails.keys import PATH, kind_of
from fairlib.planners.guardrails.task import Objection, Task

_UNCLEAR = 0.6


async def check_record(task: Task, call: Action, tool: ToolSpec) -> Objection | None:
    given = list(leaves("", replayed_arguments(call)))
    keys = {name: [str(value)] for name, value in given if task.facts.is_key(name)}
    for name, (value,) in keys.items():
        is_one = sum(other == name for other, _ in given) == 1
        if not is_one or stands_in(value, task.said) or name in task.chosen:
            continue
        rivals = _rivals(task, tool, name, value)
        if not 1 < len(rivals) <= MOST_OPTIONS:
            continue
        odds = await _odds_for(task, list(rivals.values()))
        shares = {key: odds.of(str(number)) for number, key in enumerate(rivals, 1)}
        best = max(shares, key=shares.__getitem__)
        if odds.of("all") >= LIKELY:
            continue
        if odds.of("unclear") >= _UNCLEAR and not task.is_read(tool.name):
            reason = task.exchange.prompt("guardrail_which_one")
            return Objection("records", reason, (), reason)
        if best != value and shares[best] >= SURE * sum(shares.values()) > 0:
            task.chosen.add(name)
            return Objection("records", task.go_on(), (held(tool, keys | {name: [best]}),))
    return None


def _rivals(task: Task, tool: ToolSpec, name: str, value: str) -> dict[str, str]:
    """The rows of this record, and of those that fit the user's words at least as well."""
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
        key.value: key.row
        for made in (listing, *pages)
        for key in task.keys_of(made)
        if key.is_first and key in fitting and not (done and stands_in(key.value, done))
    }
    for words in (stems(task.question.typed), stems(" ".join(task.said))):
        shared = {key: stems(row) & words for key, row in rows.items()}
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
