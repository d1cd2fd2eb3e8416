"""Gives whole tasks to a peer, runs the calls that it makes, and scores it as fairlib is scored."""

import functools
import json
import os
import subprocess
import time
from pathlib import Path

from benchmarks.peer_envs import QUIET, python_of
from fairlib import AbstractChatModel, Agent, ToolsModule
from fairlib.agents.batches.code_digest import digest
from fairlib.core.jsontext import dumps
from fairlib.core.message import Action, Message
from fairlib.core.sync import run_sync
from fairlib.evaluation.final_state import new_project, read_project
from fairlib.evaluation.journal import Journal
from fairlib.evaluation.runner import outcome_of
from fairlib.evaluation.scoring import EvalAttempt, score
from fairlib.runtime.toolbox import SEARCH
from fairlib.security.masking import Masker

PEERS = ("pydantic-ai", "smolagents")
RUNNER = Path(__file__).with_name("peers") / "tasks.py"


def outcomes_of(peer, cases, world_for, settings, results=None):
    """`settings` has url, model, max_steps and max_tokens. Outcomes in `results` are reused."""
    journal, keys = Journal(Path(results)) if results else None, []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [python_of(peer), RUNNER, peer]
    with subprocess.Popen(command, env={**os.environ, **QUIET}, **pipes) as process:
        for case in cases:
            with new_project(case) as project:
                ready = case.for_run(world_for(case), project)
                modules = [ToolsModule(project, auto_approve=True)] if project else []
                with Agent(AbstractChatModel(), tools=ready.deps.tools, modules=modules) as tools:
                    task = {**settings, "inputs": case.inputs, "tools": _specs(tools)}
                    keys.append(key := digest(peer, task, case.model_dump()))
                    outcome = journal.outcomes.get(key) if journal else None
                    if outcome is None or outcome.errored:
                        outcome = _run(peer, process, task, ready, tools)
                        if journal:
                            journal.add(key, outcome, key)
            yield outcome
    if journal:
        journal.finish(keys)


def _specs(agent):
    """Every tool is shown from the start, so none is needed to search for more."""
    specs = (tool.tool_spec for name, tool in agent.tools.get_all_tools().items() if name != SEARCH)
    return [(spec.name, spec.description, spec.parameters) for spec in specs]


def _run(peer, process, task, case, agent):
    messages, output, began = [], None, None
    print(dumps(task), file=process.stdin, flush=True)
    for said in map(json.loads, iter(process.stdout.readline, "")):
        began = began or time.perf_counter()  # its imports are no part of a task's time
        if "stopped" in said:
            break
        if "asks" in said:
            output = None
            messages.append(Message("user", said["asks"]))
        elif "answers" in said:
            messages.append(Message("assistant", output := said["answers"]))
        else:
            call = Action(said["call"], said["arguments"], str(len(messages)))
            reply = agent.dispatch(call.tool_name, call.tool_input)
            result = Message.result_of(call, dumps(*reply.values()), failed="error" in reply)
            messages += [Message("assistant", "", [call]), result]
            print(dumps(reply), file=process.stdin, flush=True)
    else:
        raise SystemExit(f"{peer} stopped with status {process.wait()}")
    seconds = time.perf_counter() - began
    attempt = EvalAttempt(output, messages, case.deps, read_project(case))
    check = functools.partial(score, judge=None, tools=agent.tools)
    stopped = Masker().in_data(said["stopped"])
    outcome = run_sync(outcome_of(case, attempt, agent.tools, check, stopped))
    errored = said["errored"] or outcome.errored
    return outcome.model_copy(update={"model": peer, "seconds": seconds, "errored": errored})
