"""What a tool, a module or an instructions function may know about the run it is in."""

from __future__ import annotations

import copy
import json
from collections.abc import Coroutine
from typing import Any, Generic, Protocol, TypeVar

from pydantic_core import to_json

from fairlib.core.errors import ConfigurationError
from fairlib.core.records import ModuleState, Record

Deps = TypeVar("Deps")

# The module state that lists a session's open packs, oldest first.
OPEN_PACKS = "packs"


class RunHandle(Protocol):
    """The part of a run that a context uses."""

    deps: Any
    user: str | None
    session_id: str

    @property
    def run_id(self) -> str: ...

    def module_state(self, module: str) -> Any: ...

    def module_prompt(self, module: str, slot: str) -> str: ...

    def wait_for(self, coroutine: Coroutine[Any, Any, Any]) -> Any: ...

    async def record(self, record: Record) -> None: ...

    async def nested(
        self, agent: Any, prompt: str, *, key: str, output: Any, read_only: bool, can_pause: bool
    ) -> Any: ...


class Context(Generic[Deps]):
    """Give a tool a parameter of this type, and it is filled in and left out of the schema.

    `call_id` is unique and stays the same after a resume, so it serves as an idempotency key.
    `deps` are never stored. In a unit test, build one directly: `Context(deps=fake_db)`.
    """

    def __init__(
        self,
        deps: Deps = None,  # type: ignore[assignment]
        user: str | None = None,
        call_id: str | None = None,
        *,
        run: RunHandle | None = None,
        read_only: bool = False,
        repeatable: bool = False,
    ) -> None:
        self.deps = deps
        self.user = user
        self.call_id = call_id
        self.session_id = run.session_id if run else None
        self.run_id = run.run_id if run else None
        self._run = run
        self._read_only = read_only
        self._repeatable = repeatable
        self._nested_runs = 0

    async def arun(self, agent: Any, prompt: str, *, output: Any = None) -> Any:
        """Run an agent as part of this call. It resumes with its parent and has no more rights."""
        if self.call_id is None:
            raise ConfigurationError("Only a tool's context can start a nested run.")
        self._nested_runs += 1
        return await self._require_run().nested(
            agent,
            prompt,
            key=f"{self.call_id}.{self._nested_runs}",
            output=output,
            read_only=self._read_only,
            can_pause=self._repeatable,
        )

    def run(self, agent: Any, prompt: str, *, output: Any = None) -> Any:
        return self._require_run().wait_for(self.arun(agent, prompt, output=output))

    def state(self, module: str) -> Any:
        """What a module last saved in this session, or None."""
        return copy.deepcopy(self._require_run().module_state(module))

    async def asave_state(self, module: str, value: Any) -> None:
        """Record a module's state in the session. It comes back as JSON would."""
        await self._require_run().record(ModuleState(module, json.loads(to_json(value))))

    def save_state(self, module: str, value: Any) -> None:
        self._require_run().wait_for(self.asave_state(module, value))

    async def aopen_pack(self, name: str) -> None:
        """Show a pack's tools in this session, from the next step on."""
        earlier = [other for other in self.state(OPEN_PACKS) or () if other != name]
        await self.asave_state(OPEN_PACKS, [*earlier, name])

    def open_pack(self, name: str) -> None:
        self._require_run().wait_for(self.aopen_pack(name))

    def prompt(self, module: str, slot: str) -> str:
        """A module's prompt, as `module_prompts` overrides it for this model."""
        return self._require_run().module_prompt(module, slot)

    def _require_run(self) -> RunHandle:
        if self._run is None:
            raise ConfigurationError(
                "This context is not part of a run: call the tool by an agent."
            )
        return self._run
