"""`fair eval`."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairlib.agents.agent import Agent
from fairlib.apps.choice import Choice
from fairlib.apps.cli.sessions import transcript
from fairlib.apps.imports import import_named, load_agent, needs_arguments
from fairlib.apps.presets import build_agent
from fairlib.apps.terminal import note, say
from fairlib.core.config import current_settings
from fairlib.core.errors import ConfigurationError, InputError, suggestion
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.message import Message
from fairlib.evaluation.cases import EvalCase, load_cases
from fairlib.evaluation.journal import Journal
from fairlib.evaluation.report import EvalOutcome, EvalReport
from fairlib.evaluation.runner import evaluate
from fairlib.models.profiles import key_in
from fairlib.models.providers import find_provider, is_provider
from fairlib.models.recording import NOT_RECORDED, RecordingModel, ReplayModel
from fairlib.models.resolve import resolve_model
from fairlib.modules.files import ToolsModule
from fairlib.security.masking import Masker
from fairlib.storage.session_state import signature


def results_path(cases: Path) -> Path:
    return Path(".fair", "eval", f"{cases.stem}-{signature(cases.resolve())[:8]}.jsonl")


@dataclass(frozen=True)
class Options:
    models: list[str]
    base_url: str | None
    agent: str | None
    deps: str | None
    judge: str | None
    results: Path
    fresh: bool
    record: Path | None
    replay: Path | None


def run(path: Path, options: Options) -> EvalReport:
    cases = load_cases(path)
    _check(options)
    config, fresh = current_settings(), bool(options.fresh or options.record or options.replay)
    models = [resolve_model(name, config, base_url=options.base_url) for name in options.models]
    judge: str | AbstractChatModel | None = options.judge
    if options.replay:
        models = [ReplayModel(options.replay)]
        judge = ReplayModel(file) if (file := _judge_file(options.replay)).exists() else None
    if not fresh and options.results.exists():
        note(
            f"Outcomes in {options.results} are reused where the work is the same. "
            "--fresh runs all."
        )
    with contextlib.ExitStack() as owned:
        for model in models:
            owned.callback(model.close)
            if options.replay:
                owned.enter_context(_placeholder_key(model.describe_config().provider))
        agent, own_model = _subject(options, cases, next(iter(models), None), owned)
        if options.record:
            if (recorded := next(iter(models), own_model)) is None:
                raise InputError("--agent makes an agent for each case: name a --model to record.")
            models = [RecordingModel(recorded, options.record)]
            if judge:
                judge = RecordingModel(judge, _judge_file(options.record))
                owned.callback(judge.close)
        return evaluate(
            cases,
            agent,
            models=models,
            judge=judge,
            deps=_deps_maker(options.deps) if options.deps else None,
            results=options.results,
            fresh=fresh,
            on_outcome=_progress,
        )


def _check(options: Options) -> None:
    if options.base_url and options.agent and not options.models:
        raise InputError("--base-url says where --model is served: give both.")
    if options.replay and (options.record or options.models or options.judge or options.base_url):
        raise InputError("--replay takes the place of --model, --base-url, --judge and --record.")
    if options.record and options.models[1:]:
        raise InputError("A recording is of one model: give --model once.")


@contextlib.contextmanager
def _placeholder_key(provider: str) -> Iterator[None]:
    """An agent cannot be made without its provider's key, which a replay never uses."""
    name = find_provider(provider).profile.get("key_variable") if is_provider(provider) else None
    if not name or name in os.environ or key_in(name, current_settings()):
        yield
        return
    os.environ[name] = "unused"
    try:
        yield
    finally:
        del os.environ[name]


def _judge_file(recording: Path) -> Path:
    return recording.with_name(f"{recording.stem}.judge{recording.suffix}")


def _deps_maker(target: str) -> Callable[[EvalCase], Any]:
    if not callable(make := import_named(target)):
        raise ConfigurationError(f"{target} must be a function that makes the deps of a case.")
    return make if needs_arguments(make) else lambda case: make()


def _subject(
    options: Options,
    cases: list[EvalCase],
    model: AbstractChatModel | None,
    owned: contextlib.ExitStack,
) -> tuple[Agent | Callable[[EvalCase], Agent], AbstractChatModel | None]:
    """The agent or the function that makes one, and its model if that is known."""
    if target := options.agent:
        if not (callable(make := import_named(target)) and needs_arguments(make)):
            agent = owned.enter_context(load_agent(target))
            return agent, agent.model

        def made(case: EvalCase) -> Agent:
            try:
                one = make(case)
            except Exception as error:
                why = Masker().in_error(error)
                raise ConfigurationError(f"{target} failed on case {case.id}: {why}") from None
            if not isinstance(one, Agent):
                raise ConfigurationError(f"{target} must return an Agent.")
            return owned.enter_context(one)

        return made, None
    choice = Choice(base_url=None if model else options.base_url)
    agent = owned.enter_context(build_agent(choice, model=model))

    def for_case(case: EvalCase) -> Agent:
        if case.project is None:
            return agent
        files = ToolsModule(case.project, auto_approve=True)
        return owned.enter_context(Agent(agent.model, modules=[files]))

    return for_case if any(case.has_files for case in cases) else agent, agent.model


def _progress(outcome: EvalOutcome, done: int, total: int) -> None:
    # A diff is of use only whole.
    reason = (
        outcome.reason if _left_the_recording(outcome) else " ".join(outcome.reason.split())[:160]
    )
    verdict = "pass" if outcome.passed else f"FAIL: {reason}"
    note(f"[{done}/{total}] {outcome.model} {outcome.case_id} {verdict}")


def _left_the_recording(outcome: EvalOutcome) -> bool:
    return outcome.errored and NOT_RECORDED in outcome.reason


def print_report(report: EvalReport, as_json: bool, fail_under: float | None) -> bool:
    """Whether the run counts as a success."""
    if as_json:
        print(json.dumps(report.to_dict()))
    else:
        say(report.table())
        if report.failures:
            note(f"Open a failure with --show, as in: --show {report.failures[0].case_id}")
    succeeded = not any(map(_left_the_recording, report.outcomes))
    for row in report.summaries():
        if row.errors == row.cases:
            note(f"Error: every case of {row.model} broke before it could be scored.")
            succeeded = False
        elif fail_under is not None and row.accuracy < fail_under:
            note(f"{row.model} scored {row.accuracy:.1%}, under {fail_under:.1%}.")
            succeeded = False
    return succeeded


def show(case_id: str, results: Path, as_json: bool) -> None:
    """The latest transcript of one case, for each model."""
    outcomes = Journal(results).outcomes.values()
    latest = {outcome.model: outcome for outcome in outcomes if outcome.case_id == case_id}
    if not latest:
        known = suggestion(case_id, {outcome.case_id for outcome in outcomes})
        raise InputError(f"{results} has no outcome of case {case_id!r}. {known}")
    if as_json:
        print(json.dumps([outcome.model_dump() for outcome in latest.values()]))
        return
    for outcome in latest.values():
        say(f"== {outcome.model}: {'pass' if outcome.passed else f'FAIL: {outcome.reason}'}")
        say("\n".join(transcript(map(Message.from_dict, outcome.transcript))))
