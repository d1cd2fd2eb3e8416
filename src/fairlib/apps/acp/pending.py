"""Puts a waiting call to the person at the editor: a permission, or a tool's question."""

from __future__ import annotations

from acp import schema
from pydantic import ValidationError

from fairlib.agents.run import Run
from fairlib.apps.acp.calls import describe_request
from fairlib.apps.acp.updates import Updates
from fairlib.apps.answering import DECLINED, Ask, answer_question
from fairlib.apps.view import brief, lasting_scopes
from fairlib.core.errors import InputError
from fairlib.core.ids import call_of
from fairlib.core.interfaces.callbacks import Answer
from fairlib.core.types import ApprovalRequest


async def ask_permission(updates: Updates, request: ApprovalRequest) -> Answer | None:
    """None if the person has stopped the run. An option that was not offered is a no."""
    once = "Allow for this task" if request.for_task else "Allow once"
    options = [schema.PermissionOption(option_id="once", name=once, kind="allow_once")]
    if scopes := lasting_scopes(request):
        name = f"Always in this chat: {brief(scopes)}"
        options.append(schema.PermissionOption(option_id="always", name=name, kind="allow_always"))
    options.append(schema.PermissionOption(option_id="reject", name="Reject", kind="reject_once"))
    fields = describe_request(updates.tool(request.tool_name), request)
    call = schema.ToolCallUpdate(tool_call_id=call_of(request.call_id), status="pending", **fields)
    response = await updates.client.request_permission(
        session_id=updates.id, tool_call=call, options=options
    )
    if not isinstance(outcome := response.outcome, schema.AllowedOutcome):
        return None
    return "always" if scopes and outcome.option_id == "always" else outcome.option_id == "once"


async def ask_question(
    updates: Updates, run: Run, request: ApprovalRequest, has_forms: bool, in_chat: Ask
) -> None:
    """Record the person's answer, from a form if the editor can draw it and else from the chat."""
    if has_forms and (form := _form_of(updates.id, request)) and request.question:
        message = f"{request.tool_name} asks: {request.question.message}"
        response = await updates.client.create_elicitation(message=message, mode=form)
        if not isinstance(response, schema.AcceptElicitationResponse):
            await run.aprovide(request.call_id, error=DECLINED)
            return
        try:
            await run.aprovide(request.call_id, response.content)
            return
        except InputError as error:
            await updates.say(str(error))
    await answer_question(run, request, in_chat, blank="-")  # editors send no empty message


async def ask_in_form(updates: Updates, question: str) -> str:
    """The answer to a question of the model's, or empty if the person gives none."""
    asked = schema.ElicitationSchema.model_validate(
        {"properties": {"answer": {"type": "string", "title": "Answer"}}, "required": ["answer"]}
    )
    form = schema.ElicitationFormSessionMode(session_id=updates.id, requested_schema=asked)
    response = await updates.client.create_elicitation(message=question, mode=form)
    values = response.content if isinstance(response, schema.AcceptElicitationResponse) else None
    return str((values or {}).get("answer", ""))


def _form_of(id: str, request: ApprovalRequest) -> schema.ElicitationFormSessionMode | None:
    """None for an address to visit, or a schema that the protocol's forms cannot hold."""
    if request.question is None or request.question.url:
        return None
    try:
        asked = schema.ElicitationSchema.model_validate(request.question.schema)
    except ValidationError:
        return None
    return schema.ElicitationFormSessionMode(
        session_id=id, tool_call_id=call_of(request.call_id), requested_schema=asked
    )
