"""Puts one narrow question to the model, apart from the conversation.

A small model that cannot plan can still label a sentence, given a few examples. They are the same
each time, so a server reads only the sentence, and the reply is one token.
"""

from __future__ import annotations

from collections.abc import Sequence

from fairlib.core.jsontext import dumps
from fairlib.core.message import Message
from fairlib.models.one_shot import example_turns
from fairlib.planners.exchange import Exchange

# The odds from which a label counts.
POSSIBLE, LIKELY, SURE = 0.25, 0.5, 0.7
# A label must be one token, so a numbered list ends here.
MOST_OPTIONS = 9
# Of a longer text, the two ends say what it is for.
_QUOTED_CHARS = 400
_OPTION_CHARS = 200


class Odds(dict[str, float]):
    """The likeliest first tokens of a label, with their probabilities."""

    @classmethod
    def in_reply(cls, reply: Message) -> Odds:
        """A server that gives no probabilities has one choice, which counts as sure."""
        return cls(reply.metadata.get("first_tokens") or {reply.content: 1.0})

    def of(self, *labels: str) -> float:
        return sum(
            chance
            for token, chance in self.items()
            if (start := token.strip().lower()) and any(x.startswith(start) for x in labels)
        )


def quoted(text: str) -> str:
    half = _QUOTED_CHARS // 2
    return dumps(text if len(text) <= _QUOTED_CHARS else f"{text[:half]} … {text[-half:]}")


def numbered(options: Sequence[str], request: str) -> str:
    lines = (" ".join(option.split())[:_OPTION_CHARS] for option in options)
    listed = "".join(f"{number}. {line}\n" for number, line in enumerate(lines, 1))
    return f"{listed}Request: {quoted(request)}"


async def odds_of(exchange: Exchange, slot: str, material: str) -> Odds:
    messages = [*example_turns(exchange.prompt(slot)), Message("user", material)]
    return Odds.in_reply(await exchange.ask_aside(messages))
