"""One usable step of the model for a client's conversation and tools, whichever API it speaks."""

from __future__ import annotations

import fnmatch
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fairlib.apps.api.response_format import output_type_for, validator_for
from fairlib.apps.proxy.put_off import PutOffNotes
from fairlib.core.config import Config
from fairlib.core.errors import (
    ConfigurationError,
    InputError,
    PlannerParseError,
    ToolError,
    ToolInputValidationError,
)
from fairlib.core.events import ModelStreamChunkEvent
from fairlib.core.ids import new_call_id
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.interfaces.planner import PlannedStep, StepRequest
from fairlib.core.interfaces.tools import AbstractTool, AbstractToolRegistry
from fairlib.core.message import Action, FinalAnswer, Message, ToolCallBatch, Usage
from fairlib.core.output import Rejection, output_schema, parse_output
from fairlib.core.run_scope import RunScope
from fairlib.core.schema import Schema
from fairlib.core.sync import call_off_loop
from fairlib.core.types import SideEffect, ToolSpec
from fairlib.memory.message_lists import holds_something
from fairlib.planners.auto import AutoPlanner
from fairlib.planners.base import was_cut_off
from fairlib.tools.function import tool_from_schema
from fairlib.tools.gate import validated_input
from fairlib.tools.results import render_error

MAX_TRIES = 4
_QUOTED_CHARS = 2_000
_KEPT_TOOLS, _LARGEST_KEPT = 512, 50_000


@dataclass(frozen=True)
class ClientRequest:
    """With `must_call`, an answer will not do. `only` names the one tool that may be called."""

    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    must_call: bool = False
    only: str | None = None
    one_call: bool = False
    answer_schema: Schema | None = None


@dataclass(frozen=True)
class Reply:
    """`usage` covers every try."""

    text: str
    calls: Sequence[Action] = ()
    was_cut_off: bool = False
    usage: Usage = field(default_factory=Usage)


class _SendBack(Exception):
    """An unusable reply, and the messages that tell the model so."""

    def __init__(self, problem: object, messages: Sequence[Message]) -> None:
        super().__init__(str(problem))
        self.messages = messages


class _ClientTools(AbstractToolRegistry):
    """Unlike a `ToolRegistry`, it reserves no name: some clients have a tool `final_answer`."""

    def __init__(self, tools: Mapping[str, AbstractTool]) -> None:
        self._tools = tools

    def get_all_tools(self) -> Mapping[str, AbstractTool]:
        return self._tools


def _belongs_to_the_client(**arguments: Any) -> None:
    raise ToolError("Only the client can run this tool.")


class GuardedModel:
    def __init__(self, model: AbstractChatModel, read_only: Sequence[str], config: Config) -> None:
        self.model, self.config, self._read_only = model, config, read_only
        # A client sends the same tools with each request, and checking a schema is slow.
        self._kept_tool = functools.lru_cache(_KEPT_TOOLS)(self._new_tool)
        self._put_off = PutOffNotes()

    def _tool(self, spec: ToolSpec) -> AbstractTool:
        texts = (spec.name, spec.description, json.dumps(spec.parameters))
        is_small = sum(map(len, texts)) <= _LARGEST_KEPT
        return self._kept_tool(*texts) if is_small else self._new_tool(*texts)

    def _new_tool(self, name: str, description: str, parameters: str) -> AbstractTool:
        schema = {"properties": {}, **json.loads(parameters)}
        validator_for(schema, self.config.limits, f"The schema of {name}")
        reads = any(fnmatch.fnmatchcase(name, pattern) for pattern in self._read_only)
        effect = SideEffect.READ_ONLY if reads else SideEffect.EXTERNAL
        try:
            return tool_from_schema(name, description, schema, _belongs_to_the_client, effect)
        except ConfigurationError as error:
            raise InputError(str(error)) from None

    def _registry(self, asked: ClientRequest) -> _ClientTools:
        tools = {spec.name: self._tool(spec) for spec in asked.tools}
        if len(tools) < len(asked.tools):
            raise InputError("Two tools have the same name.")
        if asked.only is not None:
            tools = {name: tool for name, tool in tools.items() if name == asked.only}
        if asked.must_call and not tools:
            raise InputError("tool_choice asks for a tool that is not in tools.")
        return _ClientTools(tools)

    async def reply(
        self, asked: ClientRequest, on_text: Callable[[str], None] | None = None
    ) -> Reply:
        """Raises `PlannerParseError` after `MAX_TRIES` unusable replies.

        `on_text` gets text as it comes, but only where no check could send that text back.
        """
        tools = await call_off_loop(self._registry, asked)
        output = asked.answer_schema and await call_off_loop(
            output_type_for, asked.answer_schema, self.config.limits
        )
        instructions, sent = _split(asked.messages)
        history = self._put_off.restore(sent)
        question = max((n for n, m in enumerate(history) if m.is_question), default=0)
        able = await self.model.aget_model_capabilities()
        can_force = able.tool_calling and "tool_choice" in able.generation_options
        request = StepRequest(
            instructions=instructions,
            options={**asked.options, "tool_choice": "required"}
            if asked.must_call and can_force
            else asked.options,
            output_schema=output_schema(output) if output else None,
            max_actions=1 if asked.one_call else None,
            config=self.config,
            stream=bool(on_text) and not (asked.tools or output),
            step=sum(message.role == "assistant" for message in history[question:]),
        )

        def emit(kind: type, /, **fields: Any) -> None:
            if kind is ModelStreamChunkEvent and on_text:
                on_text(fields["text"])

        planner, usage = AutoPlanner(self.model, tools), Usage()
        with RunScope(emit=emit, config=self.config, model=self.model).entered():
            for _ in range(MAX_TRIES):
                try:
                    try:
                        step = await planner.anext_step(history, request)
                    except ConfigurationError:
                        if request.options is asked.options:
                            raise
                        # This server cannot be made to call, so the check below has to do.
                        request = replace(request, options=asked.options)
                        step = await planner.anext_step(history, request)
                    usage += step.usage or Usage()
                    reply: Reply = await call_off_loop(self._checked, step, asked, tools, output)
                    if reply.calls and step.reply:
                        self._put_off.keep(sent, replace(step.reply, tool_calls=list(reply.calls)))
                    return replace(reply, usage=usage)
                except PlannerParseError as error:
                    usage += error.usage or Usage()
                    unusable = self._send_back("parse", error.raw_output, error)
                except _SendBack as error:
                    unusable = error
                history = [*history, *unusable.messages]
                request = replace(request, step=request.step + 1)
        raise PlannerParseError(f"The model gave no usable reply in {MAX_TRIES} tries: {unusable}")

    def _checked(
        self, step: PlannedStep, asked: ClientRequest, tools: _ClientTools, output: Any
    ) -> Reply:
        if isinstance(step, FinalAnswer):
            if asked.must_call:
                raise self._send_back("parse", step.text, "it must call a tool")
            try:
                text = parse_output(step.text, output) if output else step.text
            except Rejection as rejection:
                raise self._send_back("output", step.text, rejection) from None
            return Reply(text, was_cut_off=was_cut_off(step.reply))
        if not step.actions:
            raise self._send_back("parse", step.thought.text, "it holds no action")
        return Reply(step.thought.text.strip(), _checked_calls(step, tools))

    def _send_back(self, cause: str, said: str, problem: object) -> _SendBack:
        slot = "parse_retry" if cause == "parse" else "answer_retry"
        text = self.config.prompt(slot, self.model.describe_config().model_name, problem=problem)
        quoted = said[:_QUOTED_CHARS].strip() or "(nothing)"
        return _SendBack(
            problem,
            [
                Message("assistant", quoted, metadata={"rejected": True}),
                Message("user", text, metadata={"feedback": cause}),
            ],
        )


def _checked_calls(step: ToolCallBatch, tools: _ClientTools) -> list[Action]:
    """The client gets all the calls of a step or none, since one may rest on another."""
    calls = [replace(call, call_id=new_call_id(), provider_id=None) for call in step.actions]
    usable, problems = [], {}
    for call in calls:
        try:
            if call.problem:
                raise ToolInputValidationError(call.problem)
            arguments, _ = validated_input(tools.get_by_name(call.tool_name), call.tool_input)
            usable.append(replace(call, tool_input=arguments))
        except ToolError as error:
            problems[call.call_id] = render_error(error)
    if not problems:
        return usable
    held = "Error: this call was not run, since another of the step was refused. Make it again."
    results = [Message.result_of(call, problems.get(call.call_id, held)) for call in calls]
    said = replace(
        step.reply or Message("assistant", ""), content=step.thought.text, tool_calls=calls
    )
    raise _SendBack(next(iter(problems.values())), [said, *results])


def _split(messages: Sequence[Message]) -> tuple[str | None, list[Message]]:
    """The opening system messages as instructions, and the rest."""
    kept = list(filter(holds_something, messages))
    spoken = [n for n, message in enumerate(kept) if message.role != "system"]
    if not spoken or kept[spoken[-1]].role == "assistant":
        raise InputError("messages must end with one from the user, or with a tool's result.")
    return "\n\n".join(m.content for m in kept[: spoken[0]]) or None, kept[spoken[0] :]
