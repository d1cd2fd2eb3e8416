"""Puts a paused call's question to a person, one field at a time."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from fairlib.agents.run import Run
from fairlib.core.errors import InputError
from fairlib.core.forms import FormField, Question
from fairlib.core.types import ApprovalRequest

# Shows a text and gives the line that the person typed, or None if they leave the form.
Ask = Callable[[str], Awaitable[str | None]]
DECLINED = "declined"
_TRIES = 3


async def answer_question(
    run: Run, request: ApprovalRequest, ask: Ask | None, blank: str = ""
) -> None:
    """Record the person's answer. Without `ask` the question is declined.

    `blank` is what to type for an empty line, where one cannot be sent.
    """
    assert request.question is not None
    values = await _values(request.tool_name, request.question, ask, blank) if ask else None
    await run.aprovide(request.call_id, values, error=DECLINED if values is None else None)


async def _values(asker: str, question: Question, ask: Ask, blank: str) -> dict[str, Any] | None:
    fields = question.fields()
    offer = "Answer it?" if fields else "Go on?"
    if question.url:
        offer = f"If you trust this address, open it in your browser:\n{question.url}\nDone?"
    agreed = await ask(f"{asker} asks: {question.message}\n{offer} [y/N]")
    if (agreed or "").lower() not in ("y", "yes"):
        return None
    values: dict[str, Any] = {}
    for field in fields:
        alone, problem = replace(question, schema={**question.schema, "required": []}), ""
        for _ in range(_TRIES):
            if (typed := await ask(problem + _prompt(field, blank))) is None:
                return None
            try:
                if (value := field.parse("" if typed == blank else typed)) is not None:
                    values |= alone.checked_answer({field.name: value})
                break
            except InputError as error:
                problem = f"{error}\n"
        else:
            return None
    return values


def _prompt(field: FormField, blank: str) -> str:
    default = field.default_text
    hints = [
        " / ".join(field.choices),
        "several, with commas" if field.takes_several else "",
        f"default: {default}" if default else "" if field.is_required else "optional",
        f"send {blank} to skip" if blank and (default or not field.is_required) else "",
    ]
    return f"{field.label} ({'; '.join(filter(None, hints))})" if any(hints) else field.label
