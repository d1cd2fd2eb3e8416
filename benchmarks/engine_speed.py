"""`gguf:` beside bare llama.cpp: the same build, file, threads and prompts, in turns."""

import argparse
import functools
import json
import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from fairlib import GGUFAdapter, Message, tool
from fairlib.models.local import engine
from fairlib.models.local.header import read_header
from fairlib.models.local.machine import usable_cores


@tool(effect="read_only")
def stock(sku: str) -> int:
    """Units of one product in the warehouse."""
    return 41


def prompt(number, words):
    """Each opens differently, so that no cache holds it."""
    return f"Story {number}. " + " ".join(["The river runs past the old mill."] * (words // 7))


def speeds(askers, options):
    """Each one's tokens read and written a second, from the clock on the caller's side.

    They take turns, since a shared machine's speed drifts by more than they differ.
    """
    rounds = {ask: [] for ask in askers}
    for number in range(options.rounds + 1):
        text = prompt(number, options.words if number else 7)  # the first only warms up
        for ask in askers:
            began = time.perf_counter()
            read, _ = ask(text, 1)
            between = time.perf_counter()
            _, written = ask(text, options.tokens if number else 2)
            rounds[ask].append(
                (read / (between - began), written / (time.perf_counter() - between))
            )
    return [
        [statistics.median(column) for column in zip(*each[1:], strict=True)]
        for each in rounds.values()
    ]


@functools.cache
def bare_server(path, threads):
    import secrets

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path, params.n_ctx, params.verbosity = str(path), engine.DEFAULT_WINDOW, 1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    params.chat_template = engine.mended_template(read_header(path))
    params.api_keys = [secrets.token_urlsafe()]
    return xllamacpp.Server(params)


def bare(path, threads, text, limit):
    """llama.cpp's own defaults, called in its own process, with no socket and no stream."""
    body = {"messages": [{"role": "user", "content": text}], "max_tokens": limit}
    body |= {"temperature": 0, "ignore_eos": True}
    body |= {"chat_template_kwargs": {"enable_thinking": False}}
    timings = bare_server(path, threads).handle_chat_completions(body)["timings"]
    return timings["prompt_n"], timings["predicted_n"]


def later_step(model):
    """Tokens in a second step's prompt, and those of them that are read, with a session between."""
    tools = {"tools": [stock]} if model.get_model_capabilities().tool_calling else {}
    opening = [
        Message("system", "Answer in one sentence."),
        Message("user", "How many K2 are left?"),
    ]
    reply = model.invoke(opening, max_tokens=40, **tools)
    results = [
        Message("tool", "41", tool_call_id=call.call_id, name=call.tool_name)
        for call in reply.tool_calls or ()
    ]
    model.invoke([opening[0], Message("user", "Hello.")], max_tokens=1, **tools)
    following = [*opening, reply, *(results or [Message("user", "And K3?")])]
    usage = model.invoke(following, max_tokens=1, **tools).usage
    return usage.prompt_tokens, usage.prompt_tokens - usage.cache_read_tokens


def peak_gb(who):
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="what follows gguf:, or nothing for the default")
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--words", type=int, default=280, help="in each prompt")
    parser.add_argument("--tokens", type=int, default=100, help="in each reply")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    model = GGUFAdapter(options.model, threads=options.threads, disk_cache=False)

    def ask(text, limit):
        usage = model.invoke([Message("user", text)], max_tokens=limit, ignore_eos=True).usage
        return usage.prompt_tokens - usage.cache_read_tokens, usage.completion_tokens

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:

        def ask_bare(text, limit):
            return apart.submit(bare, model.file_here(), options.threads, text, limit).result()

        ours, theirs = speeds([ask, ask_bare], options)
        in_prompt, read = later_step(model)
        # Only a process that has ended counts here, so the bare one does not.
        engine.stop_engines()
        memory = peak_gb(resource.RUSAGE_SELF) + peak_gb(resource.RUSAGE_CHILDREN)
    report = {"file": model.file_here().name, "threads": options.threads}
    for name, our, their in zip(("read", "written"), ours, theirs, strict=True):
        rates = {"fairlib": our, "llama.cpp": their, "ratio": our / their}
        report[f"tokens {name} a second"] = {who: round(rate, 2) for who, rate in rates.items()}
    report["a later step"] = {"tokens in its prompt": in_prompt, "tokens read": read}
    report["peak GB, this process and the engine"] = round(memory, 2)
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
