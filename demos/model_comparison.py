"""Scores models on the same cases. Name more on the command line, as provider:name."""

import sys

from common import MODEL

from fairlib import Agent, EvalCase, SafeCalculatorTool, evaluate

cases = [
    EvalCase(input="What is 17 * 23?", text="391"),
    EvalCase(input="What is 1024 / 16?", text="64"),
    EvalCase(input="Hello!", calls=[]),
]
agent = Agent(MODEL, tools=[SafeCalculatorTool()])
others = sys.argv[1:] or ["hf:HuggingFaceTB/SmolLM2-135M-Instruct"]
print(evaluate(cases, agent, models=[agent.model, *others]).table())
