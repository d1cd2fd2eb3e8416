"""A question, and then a conversation that remembers."""

from common import MODEL

from fairlib import Agent

agent = Agent(MODEL, instructions="Answer in one sentence.")
print(agent.run("What is the capital of Norway?"))

print(agent.chat("My cat is called Miso."))
print(agent.chat("What is my cat called?"))
