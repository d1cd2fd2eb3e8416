"""One question to a model from a tool or a module, outside any conversation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from fairlib.core.errors import DegradedResponse, ToolError
from fairlib.core.interfaces.llm import AbstractChatModel, ModelCapabilities
from fairlib.core.jsontext import dumps
from fairlib.core.message import DoneReason, Message
from fairlib.core.output import Rejection, output_schema, parse_output
from fairlib.core.run_scope import RunScope, config_in_force
from fairlib.core.schema import Schema, for_grammar
from fairlib.core.tokens import room_in
from fairlib.models.requests import Request, request_deltas, whole_reply

T = TypeVar("T")
_SCHEMA_TOKENS = 100
# In tokens.
LONGEST_LABEL = 3
# Marks a turn that belongs to the instructions, and to no conversation.
EXAMPLE = "example"
_EXAMPLE_HEADING = "\n\nExample:\n"


def rules_for(llm: AbstractChatModel, slot: str, **values: object) -> str:
    return config_in_force().prompt(slot, llm.describe_config().model_name, **values)


async def room_for_material(llm: AbstractChatModel, rules: str) -> int | None:
    """The tokens that the model's window has left beside these rules, if it is known."""
    scope = RunScope.current()
    window = scope.context_window if scope and scope.model is llm else None
    window = window or (await llm.aget_model_capabilities()).max_context_window
    return room_in(window, None, [Message("system", rules)]) - _SCHEMA_TOKENS if window else None


def constraint_for(schema: Schema | None, able: ModelCapabilities) -> dict[str, Any]:
    """The option that holds a reply to a schema, if the model has one."""
    if schema is None or "response_schema" not in (able.generation_options or ()):
        return {}
    if able.constrained_calls:
        return {"response_schema": for_grammar(schema)}
    return {"response_schema": schema} if schema.get("type") == "object" else {}


def example_turns(rules: str) -> list[Message]:
    """Each paragraph that begins `Example:` becomes a turn, with its last line as the reply."""
    system, *examples = rules.split(_EXAMPLE_HEADING)
    messages = [Message("system", system)]
    for example in examples:
        given, _, wanted = example.strip().rpartition("\n")
        messages.append(Message("user", given, metadata={EXAMPLE: True}))
        messages.append(Message("assistant", wanted, metadata={EXAMPLE: True}))
    return messages


async def ask_for_label(
    llm: AbstractChatModel, messages: Sequence[Message], odds: bool, tokens: int = 1
) -> Message:
    """A reply's start. With `odds`, its metadata has the likeliest tokens as `first_tokens`."""
    options = {"max_tokens": tokens, "temperature": 0} | ({"logprobs": True} if odds else {})
    return await whole_reply(request_deltas(llm, Request(list(messages), options, False)))


async def reply_to(
    llm: AbstractChatModel, rules: str, material: str, kind: type[T], max_tokens: int | None = None
) -> T:
    """The material goes as a user's message, apart from the rules.

    `max_tokens` is for models under a grammar, which can go on and on; others may need to reason.
    """
    schema, able = output_schema(kind), await llm.aget_model_capabilities()
    if schema and _EXAMPLE_HEADING not in rules:
        rules += "\n\n" + rules_for(llm, "output_format", schema=dumps(schema))
    messages = example_turns(rules)
    options = constraint_for(schema, able)
    if max_tokens and able.constrained_calls:
        options["max_tokens"] = max_tokens
    request = Request([*messages, Message("user", material)], options, stream=False)
    try:
        reply = await whole_reply(request_deltas(llm, request))
    except DegradedResponse as error:
        if error.kind is not error.Kind.UNSUPPORTED or not options.pop("response_schema", None):
            raise
        reply = await whole_reply(request_deltas(llm, request))
    ending = reply.usage.done_reason if reply.usage else None
    if ending is DoneReason.CONTENT_FILTER or not reply.content.strip():
        raise ToolError("The model gave no reply.")
    try:
        value: T = parse_output(reply.content.strip(), kind)
    except Rejection as rejection:
        raise ToolError(f"The model's reply does not fit: {rejection}.") from None
    return value
