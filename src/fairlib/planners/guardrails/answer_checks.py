"""The checks that keep a model from answering before the work is done."""

from __future__ import annotations

import itertools
import re

from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import (
    codes_in,
    leaves,
    stands_in,
    stems,
    without_codes,
    written,
)
from fairlib.planners.guardrails.choices import LIKELY, POSSIBLE, SURE, Odds, odds_of, quoted
from fairlib.planners.guardrails.edits import check_unedited
from fairlib.planners.guardrails.keys import PATH
from fairlib.planners.guardrails.leads import (
    latest_leads,
    new_look_ups,
    searches_for_a_name,
    untried_lists,
)
from fairlib.planners.guardrails.message_kind import asks_for_several, has_condition, message_kind
from fairlib.planners.guardrails.pages import next_page
from fairlib.planners.guardrails.records import check_rest
from fairlib.planners.guardrails.second_look import wanted_writes
from fairlib.planners.guardrails.task import MOST_CALLS, Objection, Task

_FEW_NUMBERS = 5
# A name that is no ordinary word, such as `set_fan` or `setFan`.
_IN_CODE = re.compile(r"_|[a-z][A-Z]")
_NUMBER = re.compile(r"\d{2,}")


def check_last_result(task: Task) -> Objection | None:
    """Force the next read, if the latest result says which one that is."""
    if not 0 < len(task.made) < MOST_CALLS:
        return None
    last, exchange = task.made[-1], task.exchange
    if last.failed and exchange.uses("errors"):
        called = {made.call.tool_name for made in task.made}
        named = [
            t for t in task.look_ups() if t.name not in called and stands_in(t.name, [last.result])
        ]
        if len(named) == 1:
            return Objection(
                "errors", exchange.prompt("guardrail_error", tool=named[0].name), (*named,)
            )
    tool = task.shown.get(last.call.tool_name)
    if last.failed or not (tool in task.look_ups() and exchange.uses("pages")):
        return None
    if tool and (held := next_page(last.call, last.result, tool, task.question.typed)):
        return Objection("pages", exchange.prompt("guardrail_next_page"), (held,))
    return None


async def check_answer(task: Task, text: str) -> Objection | None:
    """`text` may be only the answer's opening."""
    task.does_answer_stand = True
    if not task.judges_answers or len(task.made) >= MOST_CALLS:
        return None
    if task.writes:
        if objection := await check_rest(task):
            return objection
        used = [written(made.call) for made in task.made]
        left = [code for code in codes_in(task.question.typed) if not stands_in(code, used)]
        tries = sum(not made.is_read for made in task.made)
        is_left = left or await asks_for_several(task, tries, SURE)
        return Objection("follow_through", task.go_on()) if is_left else None
    kind = await message_kind(task)
    if await asks_afresh(task):
        return _keep_looking(task)
    reply = await _reply_kind(task, text)
    plans = reply.of("will") >= LIKELY or any(_IN_CODE.search(n) and n in text for n in task.shown)
    is_stuck = reply.of("stuck", "will") >= LIKELY
    if kind.of("question", "if") >= LIKELY or all(map(task.is_read, task.shown)):
        asks = kind.of("question", "if", "order") >= LIKELY
        is_open = plans or is_stuck or _is_unfounded(task, text) or _has_guessed(task)
        if not (
            asks and (is_open or (searches_for_a_name(task) and not await has_condition(task)))
        ):
            return None
        return _keep_looking(task) or _read_again(task, kind)
    if objection := await check_unedited(task):
        task.does_answer_stand = False
        return objection
    return await _push_to_write(task, text, kind, reply, plans)


async def is_false_claim(task: Task, text: str) -> bool:
    """Told that its write was not made, a small model may still say that it was."""
    has_written = any(made.changed_something for made in (*task.made_earlier, *task.made))
    if has_written or task.is_held_up or not task.exchange.uses("follow_through"):
        return False
    if (await message_kind(task)).of("order") < POSSIBLE:
        return False
    return (await _reply_kind(task, text)).of("done") >= SURE


async def _reply_kind(task: Task, text: str) -> Odds:
    if not text:
        return Odds(will=1.0)
    return await odds_of(task.exchange, "guardrail_reply_kind", f"Reply: {quoted(text)}")


async def _push_to_write(
    task: Task, text: str, kind: Odds, reply: Odds, plans: bool
) -> Objection | None:
    """Nothing has been written. Force a write if the answer claims one, or an order wants one."""
    is_order, claims = kind.of("order") >= POSSIBLE, reply.of("done") >= LIKELY
    is_stuck = reply.of("stuck") >= LIKELY
    is_blind = task.made and all(made.failed for made in task.made)
    if is_order and is_blind and (lists := untried_lists(task)):
        # Pushed to write again, it would guess anew, or create what the error misses.
        return Objection("follow_through", task.keep_looking(), lists)
    is_due = is_order and _is_due(task, kind, plans, is_stuck)
    wanted = await wanted_writes(task) if is_due or reply.of("done") >= POSSIBLE else {}
    is_disputed = False
    if claims and wanted and task.made:
        # A write other than the one claimed would be the guardrail's own idea.
        claimed = await wanted_writes(task, text) or wanted
        is_disputed = not claimed.keys() & wanted.keys()
        wanted = {name: wanted[name] for name in claimed if name in wanted} or claimed
    among = _next_tools(task, wanted)
    if not among:
        return _keep_looking(task) if is_order and not task.made else None
    if task.made and not (plans or task.made[-1].failed) and await has_condition(task):
        return None
    task.does_answer_stand = not (claims or (is_due and (plans or is_stuck)))
    # Where nothing has been read, the request may have nothing to do with the tools.
    is_clear = task.made and is_order and max(wanted.values()) >= LIKELY
    is_meant = claims and (task.made or task.made_earlier or not is_order)
    last_word = task.exchange.prompt("guardrail_nothing_done")
    needs_fit = is_disputed or not (is_clear or is_meant)
    return Objection("follow_through", task.go_on(), among, last_word, needs_fit)


def _is_due(task: Task, kind: Odds, plans: bool, is_stuck: bool) -> bool:
    """Whether an order still waits for its write, though the answer claims none."""
    if not task.made:
        return plans or is_stuck or bool(task.made_earlier)
    last = task.made[-1]
    if last.failed and not last.is_read:
        return True
    # It is right to give up if its reads have not found the record that is meant.
    if last.failed or not any(map(str.isalnum, last.result)) or (is_stuck and task.goal):
        return False
    return plans or kind.of("order") >= SURE


async def asks_afresh(task: Task) -> bool:
    """Whether no tool has been tried for a question. A small model would make the answer up."""
    if task.made or task.made_earlier or not (task.judges_answers and task.look_ups()):
        return False
    return (await message_kind(task)).of("question") >= LIKELY


def _read_again(task: Task, kind: Odds) -> Objection | None:
    """Nothing more can be looked up, so the answer is in the results or nowhere."""
    if kind.of("question") < LIKELY or all(made.failed for made in task.made):
        return None
    task.does_answer_stand = False
    return Objection("follow_through", "The answer does not follow from the results.", ())


def _next_tools(task: Task, wanted: dict[str, float]) -> tuple[ToolSpec, ...]:
    """After a write has failed, another is no stand-in for it, unless the error names it."""
    if wanted and not task.made:
        return tuple(t for name, t in task.shown.items() if name in wanted or task.is_read(name))
    failed = [made for made in task.made if made.failed and not made.is_read]
    meant, errors = {made.call.tool_name for made in failed}, [made.result for made in failed]
    return tuple(
        task.shown[name] for name in wanted if not meant or name in meant or stands_in(name, errors)
    )


def _keep_looking(task: Task) -> Objection | None:
    reason = task.keep_looking()
    if task.made and (among := latest_leads(task)):
        return Objection("follow_through", reason, among)
    # Another tool may find what the first has not.
    among = new_look_ups(task) if task.made or task.keys else task.look_ups()
    among = searches_for_a_name(task) or among
    if not among or len(task.made) > 1:
        return None
    # With tools in view, a small model refuses even what it knows.
    task.does_answer_stand = bool(task.made)
    return Objection("follow_through", reason, among, needs_fit=True)


def _is_unfounded(task: Task, text: str) -> bool:
    """Whether it has a number from nowhere, or stops at a key that a tool could look up."""
    sources = [without_codes(source) for source in (*task.found, *task.said)]
    numbers = _NUMBER.findall(without_codes(text))
    sources.append(_sums_and_differences(sources))
    if any(all(number not in source for source in sources) for number in numbers):
        return True
    if not (task.made and latest_leads(task)):
        return False
    result = task.made[-1].result
    used = [*task.said, *(written(made.call) for made in task.made)]
    new = [key for key in task.keys_of(task.made[-1]) if not stands_in(key.value, used)]
    keys = [key.value for key in new]
    asked = stems(task.question.typed)
    meant = new if len(new) == 1 else [k for k in new if k.is_first and stems(k.row) & asked]
    if len(meant) == 1 and PATH not in meant[0].kinds and stands_in(meant[0].value, [text]):
        return True
    news = _words(result) - _words(" ".join([*used, *keys]))
    return bool(keys) and not news & _words(text)


def _has_guessed(task: Task) -> bool:
    """Whether the latest result has the real value for a read that was made with another."""
    guessed = {
        made.call.tool_name
        for made in task.made[:-1]
        for _, value in leaves("", replayed_arguments(made.call))
        if isinstance(value, str) and not stands_in(value, [*task.said, task.made[-1].result])
    }
    guessed -= {made.call.tool_name for made in task.made[-1:]}
    return any(tool.name in guessed for tool in latest_leads(task))


def _sums_and_differences(sources: list[str]) -> str:
    """Among many numbers, some pair would give any result."""
    few = [int(number) for number in re.findall(r"(?<!\d)\d{1,9}(?!\d)", " ".join(sources))]
    pairs = itertools.combinations(few if len(few) <= _FEW_NUMBERS else (), 2)
    return " ".join(f"{a + b} {a - b}" for a, b in pairs)


def _words(text: str) -> set[str]:
    """The text's words, without codes and the names of JSON fields."""
    return set(re.findall(r"\w{3,}|\b\d+\b", without_codes(re.sub(r'"\w+":', "", text)).casefold()))
