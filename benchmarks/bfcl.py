"""First-step accuracy and time on BFCL, with Agent's defaults, beside peers on the same model."""

import argparse

from bfcl_data import CATEGORIES, is_right, read_cases
from peer_envs import run_in

from fairlib import (
    AbstractChatModel,
    Agent,
    EvalOutcome,
    EvalReport,
    Message,
    Module,
    Verdict,
    evaluate,
    tool_from_schema,
)


class ShortAnswers(Module):
    """BFCL scores calls and never reads an answer, so answers stop after a few tokens."""

    def wrap_model(self, model):
        class Wrapped(AbstractChatModel):
            aget_model_capabilities = staticmethod(model.aget_model_capabilities)
            describe_config = staticmethod(model.describe_config)

            def astream(self, messages, **options):
                if "tools" not in options and not any("<tools>" in m.content for m in messages):
                    options["max_tokens"] = min(4, options.get("max_tokens", 4))
                return model.astream(messages, **options)

        return Wrapped()


def ours(cases, model, results):
    def agent_for(case):
        tools = [
            tool_from_schema(**function, fn=lambda **given: "ok")
            for function in case.metadata["functions"]
        ]
        options = {"temperature": 0, "max_tokens": 1024}
        return Agent(model, tools=tools, modules=[ShortAnswers()], options=options, max_steps=1)

    def scorer(case, attempt):
        calls = [(call.tool_name, call.tool_input) for call in attempt.calls]
        return Verdict.approve() if is_right(case, calls) else Verdict.reject(repr(calls))

    def progress(outcome, done, total):
        print(
            f"[{done}/{total}] {outcome.case_id} {outcome.passed} {outcome.seconds:.1f} s",
            flush=True,
        )

    return evaluate(cases, agent_for, scorer=scorer, results=results, on_outcome=progress).outcomes


def peer(framework, cases, model_name, url):
    given = [{"id": c.id, "input": c.input, "functions": c.metadata["functions"]} for c in cases]
    task = {"url": url.removesuffix("/v1"), "model": model_name, "cases": given}
    for case, line in zip(cases, run_in(framework, task), strict=True):
        # As in BFCL, a reply that cannot be read counts as making no call.
        passed = is_right(case, line["calls"])
        print(
            framework, case.id, passed, f"{line['seconds']:.1f} s", line["error"] or "", flush=True
        )
        yield EvalOutcome(
            model=framework,
            case_id=case.id,
            group=case.group,
            passed=passed,
            reason=line["error"] or "",
            errored=False,
            output=None,
            steps=1,
            tokens=None,
            seconds=line["seconds"],
            transcript=[],
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds simple_python.jsonl and the other categories")
    parser.add_argument("--model", default="gguf:HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--base-url", help="an Ollama's /v1, which --peers needs")
    parser.add_argument("--cases", type=int, default=50, help="for each category")
    parser.add_argument(
        "--offset", type=int, default=0, help="with --cases 25, 2 and 3 are untuned"
    )
    parser.add_argument("--categories", nargs="+", default=CATEGORIES, choices=CATEGORIES)
    parser.add_argument("--peers", nargs="*", default=[], choices=["fair-llm", "smolagents"])
    parser.add_argument("--results", help="a file that lets an interrupted run go on")
    options = parser.parse_args()
    if options.peers and not options.base_url:
        parser.error("--peers needs --base-url: they cannot call the embedded engine")

    cases = [
        case
        for name in options.categories
        for case in read_cases(options.folder, name, options.cases, options.offset)
    ]
    model = Agent(options.model, base_url=options.base_url).model
    model.invoke([Message("user", "Hello")], max_tokens=1)  # loading is no part of a case's time
    outcomes = ours(cases, model, options.results)
    for framework in options.peers:
        outcomes += peer(framework, cases, model.model_name, options.base_url)
    print(EvalReport(outcomes).table())
    for name in dict.fromkeys(outcome.model for outcome in outcomes):
        with_calls = [o for o in outcomes if o.model == name and o.group != "irrelevance"]
        if right := sum(outcome.passed for outcome in with_calls):
            print(f"{name}: {sum(o.seconds for o in with_calls) / right:.1f} s for each right call")


if __name__ == "__main__":
    main()
