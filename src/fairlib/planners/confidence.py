"""Whether a call is more than a guess, by its token probabilities and its values' sources."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fairlib.core.message import Action, Message
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.written_calls import OPENING

# How far below the threshold a call may be, if its values are copied without hesitation.
LEEWAY = 2.5
_WEIGHT_OF_HESITATION = 2.0
# What a made-up value costs more, if nobody has spoken of the tool either.
_UNASKED = 3.0
_SHORTEST_TOPIC = 4
_STEM = 5
_ANY_TOOLS_WORDS = "get find fetch search retrieve calculate compute data info details from with"
_TO_TWELVE = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {**dict(enumerate(_TO_TWELVE.split())), 20: "twenty", 100: "hundred", 1000: "thousand"}
_WORD = re.compile(r"[^\W\d_]+|\d+")


def opening_margin(first_token: Message, threshold: float) -> float:
    """By how much the chance of opening a call clears the threshold. Negative if it does not."""
    if threshold <= 0:
        return math.inf
    chances = first_token.metadata.get("first_tokens") or {first_token.content: 1.0}
    opens = sum(
        chance
        for token, chance in chances.items()
        if token and (OPENING.startswith(token) or token.startswith(OPENING))
    )
    return _log_odds(opens) - _log_odds(threshold)


def margin_needed(
    reply: Message,
    calls: Sequence[Action],
    tools: Sequence[ToolSpec],
    known: set[str],
) -> float:
    """The opening margin that these calls need, from `-LEEWAY` up.

    A model hesitates over values that it makes up for a tool that does not fit. It also hesitates
    over free text and over the order of a sum, so hesitation raises the bar above the threshold
    only if some value shares no word with the conversation.
    """
    # The first token is left out: it is the choice to call at all.
    hesitation: float = -sum(reply.metadata.get("token_logprobs", ())[1:]) / len(calls)
    values = _value_words(calls)
    if not values:  # with nothing to copy, the tool itself must have been spoken of
        called = {call.tool_name for call in calls}
        about = _words(" ".join(f"{t.name} {t.description}" for t in tools if t.name in called))
        values = [{word for word in about if len(word) >= _SHORTEST_TOPIC}]
    if all(known & words for words in values):
        return min(0.0, hesitation - LEEWAY)
    named = any(_topics(call.tool_name) & _stems(known) for call in calls)
    unasked = not (named or all(known & words for words in _required_words(calls, tools)))
    return _WEIGHT_OF_HESITATION * hesitation + _UNASKED * unasked


def are_copied(calls: Iterable[Action], known: set[str]) -> bool:
    return all(known & words for words in _value_words(calls))


def _required_words(calls: Iterable[Action], tools: Sequence[ToolSpec]) -> Iterator[set[str]]:
    """The words of each value, but for optional text, which a model may well infer."""
    required = {tool.name: tool.parameters.get("required", ()) for tool in tools}
    for call in calls:
        for name, value in replayed_arguments(call).items():
            if name in required.get(call.tool_name, [name]) or not isinstance(value, str):
                yield from filter(None, (_words(str(leaf)) for leaf in _leaves(value)))


def known_words(sources: Iterable[str | None]) -> set[str]:
    words = {word for text in sources for word in _words(text or "")}
    return words | {str(number) for number, name in _NUMBERS.items() if name in words}


def values_of(call: Action) -> list[str]:
    return [str(value) for value in _leaves(call.tool_input)]


def _value_words(calls: Iterable[Action]) -> list[set[str]]:
    return [words for call in calls for value in values_of(call) if (words := _words(value))]


def _topics(tool_name: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tool_name)
    return _stems(_words(spaced)) - _stems(_words(_ANY_TOOLS_WORDS))


def _stems(words: set[str]) -> set[str]:
    return {word[:_STEM] for word in words if len(word) > 2}


def _words(text: str) -> set[str]:
    ungrouped = re.sub(r"(?<=\d),(?=\d{3})", "", text)  # 300,000 is the source of 300000
    return {word.removesuffix("s") for word in _WORD.findall(f"{text} {ungrouped}".lower())}


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif not isinstance(value, bool | None):
        yield value


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-9), 1 - 1e-9)
    return math.log(chance / (1 - chance))
