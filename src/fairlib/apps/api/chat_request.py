"""The fields of a request in OpenAI's form: each is honoured, changes no answer, or is refused."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from fairlib.apps.api.response_format import ResponseFormat
from fairlib.core.errors import InputError
from fairlib.core.interfaces.llm import NEUTRAL_OPTIONS
from fairlib.memory.message_lists import ChatMessage

# They are about OpenAI's records, caches and speed, or about tools of the client's.
_WITHOUT_EFFECT = frozenset(
    {
        "cache_control",
        "cache_prompt",
        "metadata",
        "parallel_tool_calls",
        "prediction",
        "prompt_cache_key",
        "prompt_cache_options",
        "prompt_cache_retention",
        "safety_identifier",
        "service_tier",
        "store",
        "user",
    }
)
# The values that ask for nothing, of fields that cannot be honoured.
_IDLE_VALUES: dict[str, tuple[Any, ...]] = {
    "function_call": ("none", "auto"),
    "functions": ([],),
    "logit_bias": ({},),
    "logprobs": (False,),
    "modalities": (["text"],),
    "n": (1,),
    "tool_choice": ("none", "auto"),
    "tools": ([],),
    "top_logprobs": (0,),
    "verbosity": ("medium",),
}
# Clients send these unasked, and some providers would refuse them.
_IDLE_OPTIONS = {"presence_penalty": 0, "frequency_penalty": 0, "top_p": 1}


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """Whatever `model` and `user` say, the agent answers, for the user of the token."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)
    why_refused: ClassVar[str] = "the agent has its own tools and settings"

    model: str | None = None
    messages: list[ChatMessage] = Field(min_length=1)
    response_format: ResponseFormat | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = Field(default=None, ge=1)
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    reasoning_effort: str | None = None
    seed: int | None = None
    stop: str | list[str] | None = None

    def options(self) -> dict[str, Any]:
        """The generation options. Raises `InputError` for fields that cannot be honoured."""
        refused = [
            name
            for name, value in (self.model_extra or {}).items()
            if name not in _WITHOUT_EFFECT and value not in (None, *_IDLE_VALUES.get(name, ()))
        ]
        if refused:
            raise InputError(
                f"{', '.join(refused)} {'are' if refused[1:] else 'is'} not supported: "
                f"{self.why_refused}."
            )
        given = {**vars(self), "max_tokens": self.max_completion_tokens or self.max_tokens}
        stops = [self.stop] if isinstance(self.stop, str) else self.stop or ()
        given["stop"] = list(filter(None, stops)) or None
        return {
            name: value
            for name, value in given.items()
            if name in {*NEUTRAL_OPTIONS, "reasoning_effort"}
            and value not in (None, _IDLE_OPTIONS.get(name))
        }
