"""`fair eval`."""

from __future__ import annotations

import json
from pathlib import Path

from fairlib.apps.choice import Choice
from fairlib.apps.cli.sessions import transcript
from fairlib.apps.imports import load_agent
from fairlib.apps.presets import build_agent
from fairlib.apps.terminal import note, say
from fairlib.core.config import current_settings
from fairlib.core.errors import InputError, suggestion
from fairlib.core.message import Message
from fairlib.evaluation.cases import load_cases
from fairlib.evaluation.journal import Journal
from fairlib.evaluation.report import EvalOutcome, EvalReport
from fairlib.evaluation.runner import evaluate
from fairlib.models.resolve import resolve_model
from fairlib.storage.session_state import signature


def results_path(cases: Path) -> Path:
    return Path(".fair", "eval", f"{cases.stem}-{signature(cases.resolve())[:8]}.jsonl")


def run(
    path: Path,
    names: list[str],
    base_url: str | None,
    target: str | None,
    judge: str | None,
    results: Path,
    fresh: bool,
) -> EvalReport:
    cases = load_cases(path)
    if base_url and target and not names:
        raise InputError("--base-url says where --model is served: give both.")
    models = [resolve_model(name, current_settings(), base_url=base_url) for name in names]
    agent = (
        load_agent(target)
        if target
        else build_agent(
            Choice(base_url=None if models else base_url), model=next(iter(models), None)
        )
    )
    if not fresh and results.exists():
        note(f"Outcomes in {results} are reused where the work is the same. --fresh runs all.")
    with agent:
        return evaluate(
            cases,
            agent,
            models=models,
            judge=judge,
            results=results,
            fresh=fresh,
            on_outcome=_progress,
        )


def _progress(outcome: EvalOutcome, done: int, total: int) -> None:
    verdict = "pass" if outcome.passed else f"FAIL: {' '.join(outcome.reason.split())[:160]}"
    note(f"[{done}/{total}] {outcome.model} {outcome.case_id} {verdict}")


def print_report(report: EvalReport, as_json: bool, fail_under: float | None) -> bool:
    """Whether the run counts as a success."""
    if as_json:
        print(json.dumps(report.to_dict()))
    else:
        say(report.table())
        if report.failures:
            note(f"Open a failure with --show, as in: --show {report.failures[0].case_id}")
    succeeded = True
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
