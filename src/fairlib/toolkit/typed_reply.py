"""One question from a tool to a model, with an answer of a given type."""

from __future__ import annotations

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from fairlib.core.config import current_settings
from fairlib.core.errors import ToolError
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.interfaces.planner import StepRequest
from fairlib.core.interfaces.tools import explain_invalid
from fairlib.core.jsontext import BrokenJSON, read_value, with_all_digits
from fairlib.core.message import FinalAnswer, Message
from fairlib.core.schema import tidy
from fairlib.planners.auto import AutoPlanner
from fairlib.tools.registry import ToolRegistry

T = TypeVar("T", bound=BaseModel)


async def typed_reply(llm: AbstractChatModel, slot: str, material: str, kind: type[T]) -> T:
    """`slot` names the instructions. The material goes as a user's message, apart from them."""
    rules = current_settings().prompt(slot, llm.describe_config().model_name)
    request = StepRequest(instructions=rules, output_schema=tidy(kind.model_json_schema()))
    step = await AutoPlanner(llm, ToolRegistry()).anext_step([Message("user", material)], request)
    text = step.text if isinstance(step, FinalAnswer) else ""
    try:
        return kind.model_validate(with_all_digits(read_value(text, text.index("{"))[0]))
    except ValidationError as error:
        raise ToolError(f"The model's reply does not fit: {explain_invalid(error)}.") from None
    except (BrokenJSON, ValueError):
        raise ToolError("The model's reply is not JSON.") from None
