"""What a run used, and how to tell that a reply was cut off."""

from common import MODEL

from fairlib import Agent, DoneReason

result = Agent(MODEL, options={"max_tokens": 16}).run_result("Explain how tides work.")
print(result.output)
print(f"{result.usage.prompt_tokens} tokens in, {result.usage.completion_tokens} out")
print("Cost:", "unknown" if result.cost is None else f"${result.cost:.6f}")
print("Cut off:", result.usage.done_reason is DoneReason.LENGTH)
