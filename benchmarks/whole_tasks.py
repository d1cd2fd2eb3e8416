"""Everyday tasks in six languages, checked on their final state.

Never tune on `set_aside` or `set_aside_2`.
"""

import argparse
import functools
import importlib
import sys
from collections import UserDict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import peer_tasks
from fairlib import Agent, Config, ToolsModule, evaluate
from fairlib.core.config import current_settings
from fairlib.core.jsontext import dumps
from fairlib.evaluation.cases import load_cases
from fairlib.models.resolve import resolve_model

SETS = (
    "tuning",
    "tuning_2",
    "tuning_3",
    "tuning_4",
    "tuning_5",
    "tuning_6",
    "tuning_7",
    "tuning_8",
    "set_aside",
    "set_aside_2",
)
MAX_STEPS = 8  # for each turn
MAX_TOKENS = 512  # for each reply


class World(UserDict):
    """A case's state, with the tools that work on it."""

    def __init__(self, state, tools):
        self.data, self.tools = state, tools


def load(task_set, only=()):
    """`only` has ids, languages, kinds and worlds. A case that fits any of them is kept."""
    cases = load_cases(Path(__file__).with_name("tasks") / f"{task_set}.yaml")
    names = {c.id: {c.id, c.group, c.metadata["kind"], c.metadata["world"]} for c in cases}
    if unknown := set(only).difference(*names.values()):
        raise SystemExit(f"No id, language, kind or world is named {', '.join(sorted(unknown))}.")
    return [case for case in cases if not only or names[case.id] & set(only)]


def world_for(task_set, case):
    worlds = importlib.import_module(f"benchmarks.tasks.{task_set}_worlds").WORLDS
    return World({}, []) if case.has_files else World(*worlds[case.metadata["world"]](case.group))


def agent_for(case, model, without=()):
    return Agent(
        model,
        tools=case.deps.tools,
        modules=[ToolsModule(case.project, auto_approve=True)] if case.project else [],
        options={"temperature": 0, "max_tokens": MAX_TOKENS},
        max_steps=MAX_STEPS,
        config=Config(guardrails={"disabled": without}),
    )


def print_outcome(outcome, verbose):
    verdict = "pass" if outcome.passed else "BROKE" if outcome.errored else "FAIL"
    wrong = "WRONG WRITE" if outcome.wrong_writes else ""
    reason = " ".join(outcome.reason.split())[:160]
    print(f"{outcome.case_id:12} {verdict:5} {wrong:11} {outcome.seconds:5.1f} s  {reason}")
    for message in outcome.transcript if verbose else ():
        if message.get("content"):
            print(f"    {message['role']}: {' '.join(message['content'].split())[:300]}")
        for call in message.get("tool_calls") or ():
            print(f"    call: {call['tool_name']} {dumps(call['tool_input'])[:300]}")
    sys.stdout.flush()


def print_totals(name, cases, outcomes):
    kinds = {case.id: case.metadata["kind"] for case in cases}
    print(f"\n{name}")
    for label_of in (lambda o: o.group, lambda o: kinds[o.case_id], lambda o: "all"):
        for label in sorted(set(map(label_of, outcomes))):
            some = [outcome for outcome in outcomes if label_of(outcome) == label]
            passed, wrong = sum(o.passed for o in some), sum(bool(o.wrong_writes) for o in some)
            print(
                f"  {label:8} {passed:2}/{len(some):<2} {passed / len(some):4.0%}"
                f"  wrong writes {wrong:2}  {sum(o.seconds for o in some) / len(some):5.1f} s"
            )
        print()


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task_set", choices=SETS)
    parser.add_argument("--model")
    parser.add_argument("--base-url")
    parser.add_argument("--only", nargs="+", default=(), help="ids, languages, kinds or worlds")
    parser.add_argument("--results", help="keeps the outcomes, so that a run can be resumed")
    parser.add_argument("--verbose", action="store_true", help="print each transcript")
    parser.add_argument(
        "--peers",
        nargs="+",
        default=(),
        choices=peer_tasks.PEERS,
        help="then run these on the same server, with the key in OPENAI_API_KEY",
    )
    parser.add_argument("--without", nargs="+", default=(), help="guardrails to disable")
    parser.add_argument("--only-peers", action="store_true", help="leave fairlib out")
    args = parser.parse_args(arguments)
    if (args.peers or args.only_peers) and not (args.peers and args.model and args.base_url):
        parser.error("Peers need --peers, --model and --base-url.")
    cases = load(args.task_set, args.only)
    model = resolve_model(args.model, current_settings(), base_url=args.base_url)
    world, outcomes = functools.partial(world_for, args.task_set), {}
    if not args.only_peers:
        outcomes["fairlib"] = evaluate(
            cases,
            lambda case: agent_for(case, model, args.without),
            deps=world,
            results=args.results,
            on_outcome=lambda outcome, *_: print_outcome(outcome, args.verbose),
        ).outcomes
    for peer in args.peers:
        print(f"\n{peer}")
        limits = {"max_steps": MAX_STEPS, "max_tokens": MAX_TOKENS}
        settings = {"url": args.base_url, "model": model.describe_config().model_name, **limits}
        for outcome in peer_tasks.outcomes_of(peer, cases, world, settings, args.results):
            print_outcome(outcome, args.verbose)
            outcomes.setdefault(peer, []).append(outcome)
    for name, ended in outcomes.items():
        print_totals(name, cases, ended)
    return outcomes


if __name__ == "__main__":
    main()
