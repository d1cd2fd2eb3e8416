"""Whether a saved outcome stands, or its case runs again."""

from __future__ import annotations

import functools
import secrets
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path

from fairlib.agents.agent import Agent
from fairlib.agents.batches.code_digest import digest
from fairlib.agents.batches.fingerprint import Fingerprint, fingerprint_of
from fairlib.evaluation.cases import EvalCase, as_typed
from fairlib.evaluation.journal import Journal
from fairlib.evaluation.report import EvalOutcome


class SavedOutcomes:
    def __init__(self, journal: Journal, fresh: bool, scorer: object) -> None:
        self._journal, self._fresh, self._scorer = journal, fresh, scorer
        self._keys: list[str] = []
        self._latest: tuple[Agent, str, Fingerprint] | None = None

    async def outcome(
        self,
        case: EvalCase,
        project: Path | None,
        agent: Agent,
        model_name: str,
        judge: Agent | None,
        run: Callable[[], Awaitable[EvalOutcome]],
    ) -> EvalOutcome:
        try:
            now = await self._fingerprint(agent, model_name, project)
        except Exception:  # such as a module that cannot start, which the run then reports
            now = Fingerprint(secrets.token_hex(), digest(), "", None)
        judged_by = judge and case.rubric and (judge.model.describe_config(), judge.instructions)
        calls = (*(case.calls or ()), *(case.writes or ()), *(case.approvals or ()))
        expected = as_typed([*map(dict, calls), *filter(None, [case.state])])
        given = {**case.model_dump(exclude={"deps"}), "deps": case.deps}
        key = digest(given, expected, model_name, now.agent, now.address, judged_by, _release())
        self._keys.append(key)
        saved = None if self._fresh else self._journal.outcomes.get(key)
        if saved and not saved.errored and self._stands(saved, key, case, agent, now):
            return saved
        self._journal.add(key, outcome := await run(), now.project)
        return outcome

    async def _fingerprint(
        self, agent: Agent, model_name: str, project: Path | None
    ) -> Fingerprint:
        if self._latest is None or self._latest[:2] != (agent, model_name):
            limits = (agent.max_steps, agent.max_retries, agent.max_tool_retries)
            more = (self._scorer, agent.approver, *limits)
            made = await fingerprint_of(
                agent, *more, own_files=[self._journal.path], scratch=project
            )
            self._latest = (agent, model_name, made)
        return self._latest[2]

    def _stands(
        self, saved: EvalOutcome, key: str, case: EvalCase, agent: Agent, now: Fingerprint
    ) -> bool:
        calls = (call for message in saved.transcript for call in message.get("tool_calls") or ())
        called = {call["tool_name"] for call in calls}
        if key not in self._journal.unfinished:
            return self._scorer is None and case.deps is None and now.covers(called)
        tools = agent.tools.get_all_tools()
        # A case that wrote may have changed the project itself.
        wrote = any(not tools[name].side_effect.is_read for name in called & tools.keys())
        return wrote or self._journal.unfinished[key] == now.project

    def finish(self) -> None:
        self._journal.finish(self._keys)


@functools.cache
def _release() -> str:
    """Another release may score otherwise."""
    return version("fair-agents")
