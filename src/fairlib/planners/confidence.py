"""How sure a model is that a call fits, in log odds, from its own token probabilities."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fairlib.core.message import Action, Message
from fairlib.planners.written_calls import OPENING

_WEIGHT_OF_HESITATION = 2.0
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


def doubt(reply: Message, calls: Sequence[Action], sources: Iterable[str | None]) -> float:
    """The margin that these calls need.

    A model hesitates over values that it makes up for a tool that does not fit. It also hesitates
    over free text and over the order of a sum, so hesitation counts only if some value shares no
    word with the conversation.
    """
    known = {word for text in sources for word in _words(text or "")}
    values = (_words(str(value)) for call in calls for value in _leaves(call.tool_input))
    if all(known & words for words in values if words):
        return 0.0
    # The first token is left out: the constraint forces it in place of the opening tag.
    hesitation: float = -sum(reply.metadata.get("token_logprobs", ())[1:])
    return _WEIGHT_OF_HESITATION * hesitation / len(calls)


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in _WORD.findall(text.lower())}


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif not isinstance(value, bool | None):
        yield value


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-9), 1 - 1e-9)
    return math.log(chance / (1 - chance))
