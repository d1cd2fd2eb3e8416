"""Decides whether a small model sees passages with a message, and what it is told to do.

It cannot weigh "answer, unless the passages do not tell": it refuses, invents or recites. So narrow
questions decide first, and it then sees passages only if it is to answer from them.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from string import Template
from typing import Any, NamedTuple

from fairlib.core.context import Context
from fairlib.core.grounding import GroundedSource
from fairlib.core.message import Message
from fairlib.models.one_shot import ask_for_label, example_turns
from fairlib.planners.guardrails.choices import Odds, quoted

# A small model leans towards "no", so a low chance of "yes" is enough to try an answer.
_LIKELY, _MAY_ANSWER = 0.5, 0.1
_MESSAGE_KIND = """\
Classify each message, in any language, with one word.
social: it is only a greeting, thanks or goodbye
question: it asks for a fact
other: anything else

Example:
Message: "Quanto costa il biglietto?"
question

Example:
Message: "Olá, tudo bem?"
social

Example:
Message: "Summarise the contract."
other

Example:
Message: "Hello! Who signs the forms?"
question

Example:
Message: "Спасибо!"
social"""
GROUNDING_PROMPTS = {
    "small_model": "Documents:\n$passages\n\nQuestion:",
    "message_kind": _MESSAGE_KIND,
    "has_answer": ("Does any sentence above, in any language, give the answer? Reply yes or no."),
    "answer": (
        "Answer from the documents, in one short sentence, in the language of the question."
    ),
    "answer_if_stated": (
        "Answer briefly from the documents alone, in the language of the question. If they "
        "do not tell, say that the documents do not say."
    ),
    # Without this stand-in for the passages, it answers from its own knowledge.
    "no_passages": "None has the answer.",
    "no_answer": "Say only that the documents do not say, in the language of the question.",
}


class Frame(NamedTuple):
    """The text that goes before the user's message and after it, and the passages in it."""

    before: str = ""
    after: str = ""
    shown: Sequence[GroundedSource] = ()


async def frame_for(
    question: str,
    earlier: str,
    search: Callable[[str], Awaitable[Sequence[GroundedSource]]],
    prompt: Callable[[str], str],
    ctx: Context[Any],
) -> Frame:
    """`earlier` is the user's message before this one, if there is one."""
    has_odds = "logprobs" in ((await ctx.model.aget_model_capabilities()).generation_options or ())

    async def odds(text: str, examples: Sequence[Message] = ()) -> Odds:
        asked = [*examples, Message("user", text)]
        return Odds.in_reply(await ask_for_label(ctx.model, asked, has_odds))

    def written(shown: Sequence[GroundedSource]) -> str:
        # It copies markers at random, and reads best what is nearest.
        texts = "\n\n".join(source.content for source in reversed(shown))
        template = Template(prompt("small_model"))
        return template.safe_substitute(passages=texts or prompt("no_passages"))

    kind = Odds()
    if ctx.uses_guardrail("grounding") and ctx.output in (None, str):
        kind = await odds(f"Message: {quoted(question)}", example_turns(prompt("message_kind")))
    if kind.of("social") >= _LIKELY:
        return Frame()
    shown = await search(question)
    if shown and has_odds and kind.of("question") >= _LIKELY:
        # It begins as the request for the answer will, so a server reads the passages once.
        verdict = await odds(f"{written(shown)}\n\n{question}\n\n{prompt('has_answer')}")
        if verdict.of("yes") >= _MAY_ANSWER:
            return Frame(written(shown), prompt("answer"), shown)
        shown = ()
    if earlier and not shown:  # "And for students?" finds its passage only with what came before
        shown = await search(f"{earlier}\n{question}")
    return Frame(written(shown), prompt("answer_if_stated" if shown else "no_answer"), shown)
