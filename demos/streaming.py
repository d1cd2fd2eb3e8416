"""The answer appears as it is written."""

from common import MODEL

from fairlib import Agent, ModelStreamChunkEvent, RunFinishedEvent

for event in Agent(MODEL).stream("Describe the sea in two sentences."):
    if isinstance(event, ModelStreamChunkEvent):
        print(event.text, end="", flush=True)
    elif isinstance(event, RunFinishedEvent):
        print(f"\n({event.result.usage.completion_tokens} tokens)")
