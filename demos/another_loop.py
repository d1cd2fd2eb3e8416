"""Your tools without our loop: export their definitions, and dispatch the calls that come back.

With a provider's SDK, pass `registry.for_provider(name)` as its `tools`. So that this runs on any
model, the definitions go into a prompt here.
"""

import json

from common import MODEL
from pydantic import BaseModel

from fairlib import SafeCalculatorTool, ToolRegistry, extract


class Call(BaseModel):
    name: str
    arguments: dict[str, str]


registry = ToolRegistry([SafeCalculatorTool()])
definitions = json.dumps(registry.for_provider("anthropic"))
print(definitions)

call = extract(f"Tools: {definitions}\nCall the tool to work out 19 * 21.", Call, model=MODEL)
print(call.name, call.arguments, "->", registry.dispatch(call.name, call.arguments))
