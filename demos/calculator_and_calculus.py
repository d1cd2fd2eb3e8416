"""Exact arithmetic, and derivatives. It needs the `math` extra."""

from common import MODEL, watched

from fairlib import AdvancedCalculusTool, Agent, SafeCalculatorTool

agent = watched(Agent(MODEL, tools=[SafeCalculatorTool(), AdvancedCalculusTool()]))
print(agent.run("What is 6143 * 2879?"))
print(agent.run("Work out derivative(x**3 + sin(x), x)."))
