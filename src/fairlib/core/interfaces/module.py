"""The module seam: the wiring for one capability."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Protocol

from fairlib.core.access import Scope
from fairlib.core.config import Config
from fairlib.core.context import Context
from fairlib.core.hooks import LifecycleHooks
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.message import Action, Message
from fairlib.core.packs import ToolPack
from fairlib.core.types import Verdict

Services = dict[type, Any]


class TextFilter(Protocol):
    """Edits one stream of text. It may hold some back until more comes, or until the end."""

    def feed(self, text: str) -> str: ...

    def finish(self) -> str: ...


class Module:
    """Override what you need. The hooks that take `ctx`, `start` and `close` may be sync or async.

    One module serves all of an agent's sessions, so keep per-session data in `ctx.save_state`.
    `prompts` holds the default text of each slot that `module_prompts` may override.
    """

    name: str = ""
    prompts: Mapping[str, str] = MappingProxyType({})

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not cls.__dict__.get("name"):
            cls.name = cls.__name__.removesuffix("Module").lower() or "module"

    def configure(self, config: Config, services: Services) -> None:
        """Take the agent's settings, before any other method is called.

        Modules meet in `services`: put there by its type what you offer, and look from `start` on.
        """

    def tools(self) -> Sequence[AbstractTool | Callable[..., Any] | ToolPack]:
        """Asked when the module is registered, and afresh after each `start`."""
        return ()

    def commands(self) -> Mapping[str, Callable[[str, Any], Awaitable[str] | str]]:
        """Slash commands. Each gets the rest of the line and the session, and gives text."""
        return {}

    def hooks(self) -> LifecycleHooks | None:
        return None

    def scopes(self) -> Sequence[Scope]:
        """What calls may do without asking."""
        return ()

    def text_filter(self) -> TextFilter | None:
        """A new filter, for one stream that readers see or for one call's result."""
        return None

    def wrap_model(self, model: AbstractChatModel) -> AbstractChatModel:
        return model

    def start(self) -> Awaitable[None] | None:
        """Before the agent's first run."""
        return None

    def close(self) -> Awaitable[None] | None:
        """When the agent is closed."""
        return None

    def export_user(self, user: str) -> Any:
        """What it keeps for this user outside their sessions, as data. It may be async."""
        return None

    def erase_user(self, user: str) -> Awaitable[None] | None:
        """Erase that. Their sessions are gone by now. Neither hook waits for `start`."""
        return None

    def around_run(
        self, ctx: Context[Any]
    ) -> contextlib.AbstractAsyncContextManager[Any] | contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def on_input(self, text: str, ctx: Context[Any]) -> Awaitable[str | None] | str | None:
        """The user's text, before it is recorded. Return None to leave it as it is."""
        return None

    def instructions(self, ctx: Context[Any]) -> Awaitable[str | None] | str | None:
        """A paragraph for the system prompt. Text from tools or documents must not go here."""
        return None

    def compact(
        self, messages: list[Message], room: int | None, ctx: Context[Any]
    ) -> Awaitable[list[Message] | None] | list[Message] | None:
        """A shorter history for the session to go on from, before a step. Edit no message in place.

        `room` is how many tokens the window has for history, if known. The record stays whole.
        """
        return None

    def next_calls(self, ctx: Context[Any]) -> Awaitable[Sequence[Action]] | Sequence[Action]:
        """Calls to make as the next step, in place of asking the model."""
        return ()

    def on_context(
        self, messages: list[Message], ctx: Context[Any]
    ) -> Awaitable[list[Message] | None] | list[Message] | None:
        """The history, before each step. Return a new list; the record does not change."""
        return None

    def on_output(self, text: str, ctx: Context[Any]) -> Awaitable[str | None] | str | None:
        """The answer, before it is checked and recorded. Modules run in reverse order."""
        return None

    def review(self, text: str, ctx: Context[Any]) -> Awaitable[Verdict | None] | Verdict | None:
        """An answer that passed its checks. A rejection asks again, while retries are left."""
        return None
