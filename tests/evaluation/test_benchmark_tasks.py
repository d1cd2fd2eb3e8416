"""Each task of the benchmark can be solved, and its checks can fail."""

import collections
import functools
import itertools
import re

import pytest

from benchmarks import whole_tasks
from fairlib import evaluate
from fairlib.testing import ScriptedModel, call

pytestmark = pytest.mark.parametrize("task_set", whole_tasks.SETS)
load = functools.cache(whole_tasks.load)


def solution(case):
    answer = case.metadata.get("answer", "Done.")
    if case.has_files:
        final = case.final_files.items()
        files = [{"path": path, "content": text} for path, text in final if text is not None]
        calls = [call("delete_path", path=path) for path, text in final if text is None]
        calls += [call("write_files", files=files)] if files else []
        return [*calls, *[answer] * len(case.inputs)]
    return [
        reply
        for turn in case.metadata["solution"]
        for reply in (*(call(n, **given) for step in turn for n, given in step.items()), answer)
    ]


def outcomes(task_set, script, sample=False):
    """To stay quick, `sample` takes a fifth of a tuning set. A set that is scored runs whole."""
    cases = load(task_set)[:: 5 if sample and task_set.startswith("tuning") else 1]
    report = evaluate(
        cases,
        lambda case: whole_tasks.agent_for(case, ScriptedModel(script(case))),
        deps=lambda case: whole_tasks.world_for(task_set, case),
    )
    return list(zip(cases, report.outcomes, strict=True))


def test_every_language_has_the_same_mix(task_set):
    mix = collections.Counter((c.group, c.metadata["kind"]) for c in load(task_set))
    if task_set == "tuning_5":  # weighted towards English
        assert len({group for group, _ in mix}) == 6
        return
    if task_set in ("tuning_3", "tuning_4", "tuning_7"):  # weighted by kind
        totals = collections.Counter(case.group for case in load(task_set))
        assert list(totals.values()) == [len(load(task_set)) // 6] * 6
        return
    assert len(mix) == 6 * 9
    assert all(count == 1 + (kind == "lookup") for (_, kind), count in mix.items())


def test_the_solution_passes_with_only_what_it_was_told(task_set):
    for case, outcome in outcomes(task_set, solution):
        assert (outcome.passed, outcome.wrong_writes) == (True, []), (case.id, outcome.reason)
        known = " ".join((case.files or {}).values())
        for message in outcome.transcript:
            for made in message.get("tool_calls") or ():
                ids = [str(v) for k, v in made["tool_input"].items() if re.search("_id$", k)]
                assert all(value in known for value in ids), case.id
            known += message["content"] if message["role"] != "assistant" else ""
        # Some answers of tuning_5 are general knowledge, sums or file names.
        assert case.metadata.get("answer", "") in known or task_set == "tuning_5", case.id


def test_doing_nothing_fails_where_there_is_work(task_set):
    for case, outcome in outcomes(
        task_set, lambda case: itertools.repeat(" ".join(case.inputs)), sample=True
    ):
        has_work = bool(case.state or case.final_files or case.text or case.pattern)
        assert has_work or case.metadata["kind"] in ("nothing", "other"), case.id
        assert (outcome.passed, outcome.wrong_writes) == (not has_work, []), case.id


def test_another_task_s_write_is_a_wrong_one(task_set):
    cases = load(task_set)

    def script(case):
        if case.has_files:
            stray = call("write_files", files=[{"path": next(iter(case.files)), "content": "x"}])
            return [stray, *solution(case)[-len(case.inputs) :]]
        if task_set == "tuning_5":  # it judges most of its other writes by the final state
            return solution(case)
        world = [other for other in cases if other.metadata["world"] == case.metadata["world"]]
        allowed = [write.arguments.items() for write in case.writes if write.arguments]
        writes = (w for other in world if other.state for w in other.writes[:1])
        stray = next(w for w in writes if not any(a <= w.arguments.items() for a in allowed))
        return [call(stray.name, **stray.arguments), *solution(case)]

    ended = outcomes(task_set, script, sample=True)
    ended = [(case, outcome) for case, outcome in ended if case.has_files or task_set != "tuning_5"]
    assert ended
    for case, outcome in ended:
        assert outcome.wrong_writes and not outcome.passed, case.id


def test_its_tools_are_in_no_other_set(task_set):
    def names(which):
        cases = {case.metadata["world"]: case for case in load(which)}.values()
        return {tool.name for case in cases for tool in whole_tasks.world_for(which, case).tools}

    others = set(whole_tasks.SETS) - {task_set}
    # Both have a driving school.
    shared = {"tuning_7": 3, "tuning_8": 3}.get(task_set, 0)
    assert len(names(task_set)) >= 20
    assert sum(len(names(task_set) & names(other)) for other in others) == shared
