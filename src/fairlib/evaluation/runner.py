"""Runs cases through an agent, on one model after another."""

from __future__ import annotations

import contextlib
import copy
import functools
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from fairlib.agents.agent import Agent
from fairlib.core.errors import (
    ConfigurationError,
    InputError,
    MaxStepsExceeded,
    PlannerParseError,
    ValidatorRejectedError,
)
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.sync import maybe_await, run_sync
from fairlib.core.types import Verdict
from fairlib.evaluation.cases import EvalCase, load_cases
from fairlib.evaluation.journal import Journal
from fairlib.evaluation.report import EvalOutcome, EvalReport
from fairlib.evaluation.reuse import SavedOutcomes
from fairlib.evaluation.scoring import EvalAttempt, score
from fairlib.security.masking import Masker
from fairlib.storage.memory import InMemoryStore

Model = str | AbstractChatModel
Scorer = Callable[[EvalCase, EvalAttempt], Any]


async def aevaluate(
    cases: str | Path | Iterable[EvalCase],
    agent: Agent | Callable[[EvalCase], Agent] | None = None,
    *,
    models: Sequence[Model] = (),
    judge: Model | None = None,
    scorer: Scorer | None = None,
    results: str | Path | None = None,
    fresh: bool = False,
    on_outcome: Callable[[EvalOutcome, int, int], None] | None = None,
) -> EvalReport:
    """Run each case in a session of its own. The agent's tools really run.

    `agent` may be a function that makes one for each case. Each of `models` stands in for the
    agent's own. `scorer(case, attempt)` returns a `Verdict`, in place of the usual checks. With a
    `results` file, an interrupted evaluation goes on, and an outcome is reused if all that it
    depended on is known to be the same, unless `fresh`. `on_outcome(outcome, done, total)` reports
    progress.
    """
    listed = _checked(cases, can_score=scorer is not None, can_judge=judge is not None)
    saved = SavedOutcomes(Journal(Path(results)), fresh, scorer) if results else None
    outcomes: list[EvalOutcome] = []
    async with contextlib.AsyncExitStack() as owned:
        config = agent.config if isinstance(agent, Agent) else None

        def holder(model: Model | None) -> Agent:
            made = Agent(model, config=config)
            owned.push_async_callback(made.aclose)
            return made

        # All are resolved first, so that a misspelt name is refused before any is called.
        holders = [holder(model) for model in ([models] if isinstance(models, str) else models)]
        holders = holders or ([holder(None)] if agent is None else [])
        judging = holder(judge) if judge else None
        if judging:
            judging.instructions = judging.config.prompt("judge", _name(judging.model))
        names = [_name(h.model) for h in holders]
        for index, stand_in in enumerate(holders or [None]):
            for case in listed:
                # A copy, since the agent may be serving others meanwhile.
                subject = copy.copy(agent(case) if callable(agent) else agent or holders[index])
                model = stand_in.model if stand_in else None
                with subject.override(model=model, store=InMemoryStore()):
                    name = _name(subject.model)
                    name += f" #{index + 1}" if names.count(name) > 1 else ""
                    check = scorer or functools.partial(score, judge=judging, tools=subject.tools)
                    run = functools.partial(_run, case, subject, name, check)
                    outcome = await (
                        saved.outcome(case, subject, name, judging, run) if saved else run()
                    )
                outcomes.append(outcome)
                if on_outcome:
                    on_outcome(outcome, len(outcomes), len(listed) * max(1, len(holders)))
            if stand_in:
                await stand_in.aclose()  # two sets of weights may not fit in memory together
    if saved:
        saved.finish()
    return EvalReport(outcomes)


def evaluate(
    cases: str | Path | Iterable[EvalCase],
    agent: Agent | Callable[[EvalCase], Agent] | None = None,
    *,
    models: Sequence[Model] = (),
    judge: Model | None = None,
    scorer: Scorer | None = None,
    results: str | Path | None = None,
    fresh: bool = False,
    on_outcome: Callable[[EvalOutcome, int, int], None] | None = None,
) -> EvalReport:
    """The blocking form of `aevaluate`."""
    return run_sync(
        aevaluate(
            cases,
            agent,
            models=models,
            judge=judge,
            scorer=scorer,
            results=results,
            fresh=fresh,
            on_outcome=on_outcome,
        )
    )


def _checked(
    cases: str | Path | Iterable[EvalCase], *, can_score: bool, can_judge: bool
) -> list[EvalCase]:
    given = load_cases(cases) if isinstance(cases, str | Path) else list(cases)
    listed = [case.model_copy(update={"id": case.id or str(n)}) for n, case in enumerate(given, 1)]
    if not listed:
        raise InputError("There are no cases to run.")
    for case in () if can_score else listed:
        if not case.expects_something:
            raise InputError(
                f"Case {case.id} expects nothing. Give calls, text, pattern or rubric."
            )
        if case.rubric and not can_judge:
            raise ConfigurationError(f"Case {case.id} has a rubric: name a judge model for it.")
    return listed


def _name(model: AbstractChatModel) -> str:
    return model.describe_config().full_name


async def _run(case: EvalCase, agent: Agent, model_name: str, check: Scorer) -> EvalOutcome:
    session, output, stopped, errored = agent.session(), None, "", False
    began = time.perf_counter()
    try:
        await agent.model.aget_model_capabilities()
        began = time.perf_counter()  # loading the model is no part of a case's time
        output = (await session.arun_result(case.input)).output
    except Exception as error:
        stopped = Masker().in_error(error)
        errored = not isinstance(
            error, MaxStepsExceeded | PlannerParseError | ValidatorRejectedError
        )
        # Calls can be judged of a run that used up its steps. Any other stop is a failure.
        stopped = "" if isinstance(error, MaxStepsExceeded) else stopped
    seconds = time.perf_counter() - began
    messages = await session.ahistory()
    verdict = Verdict.reject(stopped)
    if not stopped:
        try:
            verdict = await maybe_await(check(case, EvalAttempt(output, messages)))
            if not isinstance(verdict, Verdict):
                raise ConfigurationError(
                    "A scorer must return Verdict.approve() or Verdict.reject()."
                )
        except Exception as error:
            why = Masker().in_error(error)
            verdict, errored = Verdict.reject(f"it could not be scored: {why}"), True
    usage = await session.ausage()
    counts = [n for n in (usage.prompt_tokens, usage.completion_tokens) if n is not None]
    return EvalOutcome(
        model=model_name,
        case_id=case.id,
        group=case.group,
        passed=verdict.approved,
        reason=verdict.feedback,
        errored=errored,
        output=output,
        steps=sum(message.role == "assistant" for message in messages),
        tokens=sum(counts) if counts else None,
        seconds=seconds,
        cost=usage.cost,
        transcript=[message.to_dict() for message in messages],
    )
