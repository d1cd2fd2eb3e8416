"""A tool run on the embedded model, then plain transformers `generate` on the very same prompts."""

import argparse
import json
import time

import torch
import transformers

from fairlib import AbstractChatModel, Agent, HuggingFaceAdapter, Message, SafeCalculatorTool, tool
from fairlib.models.adapters.templates import alternating

QUESTION = "What is the total price of one desk and one chair?"


@tool(effect="read_only")
def get_price(product: str) -> int:
    """The price of one unit of a product, in dollars."""
    return {"desk": 289, "chair": 146}[product.lower()]


class Recording(AbstractChatModel):
    def __init__(self, inner):
        self.inner, self.exchanges = inner, []
        self.aget_model_capabilities = inner.aget_model_capabilities

    async def ainvoke(self, messages, **options):
        reply = await self.inner.ainvoke(messages, **options)
        if options.get("max_tokens") != 1:  # plain `generate` has no need to ask twice
            self.exchanges.append((messages, reply))
        return reply


def calls_or_text(reply):
    try:
        return json.loads(reply.removeprefix("<tool_call>").removesuffix("</tool_call>"))
    except ValueError:
        return reply.strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument(
        "--dtype", default="float32", help="for plain generate: take the faster here"
    )
    options = parser.parse_args()

    model = Recording(HuggingFaceAdapter(options.model, verbose=True))
    model.inner.invoke([Message("user", "Hello")], max_tokens=1)
    began = time.perf_counter()
    result = Agent(model, tools=[SafeCalculatorTool(), get_price]).run_result(QUESTION)
    ours = time.perf_counter() - began
    print(f"fairlib: {ours:.1f} s, {result.steps} steps: {result.output}", flush=True)
    model.inner.close()

    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    plain = transformers.AutoModelForCausalLM.from_pretrained(
        options.model, dtype=getattr(torch, options.dtype)
    )
    began, same = time.perf_counter(), 0
    for messages, reply in model.exchanges:
        turns = [{"role": m.role, "content": m.content} for m in alternating(messages)]
        inputs = tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, return_tensors="pt"
        )
        tokens = plain.generate(**inputs, max_new_tokens=128, do_sample=False)[0]
        text = tokenizer.decode(tokens[inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        same += calls_or_text(text) == calls_or_text(reply.content)
        print(f"  ours:  {reply.content!r}\n  plain: {text!r}", flush=True)
    theirs = time.perf_counter() - began
    print(
        f"generate ({options.dtype}): {theirs:.1f} s, {same}/{len(model.exchanges)} replies alike"
    )
    print(f"{theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
