"""A scripted model that has guardrails, and answers their questions."""

import json
from dataclasses import replace

from fairlib import Message
from fairlib.core.interfaces.llm import NEUTRAL_OPTIONS
from fairlib.core.message import DoneReason, Usage
from fairlib.testing import ScriptedModel

SLOTS = {
    "Classify each message": "message",
    "You get a user's message, in any language, and a call": "helps",
    "You get a user's message": "action",
    "Name the language": "language",
    "Classify each reply": "reply",
    "You get the instructions": "tool",
    "Each message, in any language": "to_do",
    "Does the message": "condition",
    "A program has these functions": "effect",
    "You get a function and one of its parameters. Does": "replaces",
    "You get a function": "parameter",
    "You get numbered records": "record",
    "You get numbered actions": "write",
    "You get a request about a file": "edit",
    "How many different things": "count",
    "You get a request, in any language, and a question about it. Answer with": "choice",
    "You get a request, in any language, and a question": "amount",
}


class Guarded(ScriptedModel):
    """Answers the guardrails' questions from `labels`. A call under a grammar comes as JSON."""

    def __init__(self, replies, *, small=True, native=True, **labels):
        super().__init__(replies, tool_calling=native)
        self._capabilities = replace(
            self._capabilities,
            guardrails=True,
            small=small,
            constrained_calls=True,
            generation_options={*NEUTRAL_OPTIONS, "response_schema", "logprobs"},
        )
        self.labels = {"message": "order", "action": "wanted", "reply": "information"}
        self.labels |= {"tool": "request", "condition": "plain", "language": "English"}
        self.labels |= {"helps": "yes", "to_do": "Nothing", "effect": "POST", "edit": "other"}
        self.labels |= {"parameter": "value", "record": {}, "write": "1"}
        self.labels |= {"amount": "2", "count": "1", "choice": {}, "replaces": "no", **labels}
        self.asked = []

    async def ainvoke(self, messages, **options):
        if slot := next((v for k, v in SLOTS.items() if messages[0].content.startswith(k)), None):
            self.asked.append((slot, messages[-1].content))
            label = self.labels[slot]
            label = label(messages[-1].content) if callable(label) else label
            odds = {"first_tokens": label} if isinstance(label, dict) else {}
            usage = Usage(5, 1, done_reason=DoneReason.LENGTH)
            return Message("assistant", "" if odds else label, metadata=odds, usage=usage)
        reply = await super().ainvoke(messages, **options)
        if "response_schema" in options and reply.tool_calls:
            made = reply.tool_calls[0]
            assert made.tool_name in held_to(self.requests[-1])
            return Message(
                "assistant", json.dumps({"name": made.tool_name, "arguments": made.tool_input})
            )
        return reply


def held_to(request):
    schema = request.options["response_schema"]
    return [each["properties"]["name"]["enum"][0] for each in schema.get("items", schema)["anyOf"]]


def fields_of(request):
    """The parameters of the only tool that the request's grammar allows."""
    schema = request.options["response_schema"]
    (only,) = schema.get("items", schema)["anyOf"]
    return only["properties"]["arguments"]["properties"]
