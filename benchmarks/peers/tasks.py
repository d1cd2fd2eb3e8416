"""Runs whole tasks on a peer's default tool-calling agent, in that peer's environment.

The tools stay in the parent process. Both sides write one line of JSON at a time.
"""

import json
import os
import sys
import threading

PARENT, sys.stdout = sys.stdout, sys.stderr
ONE_CALL_AT_A_TIME = threading.Lock()
KEY = os.environ.get("OPENAI_API_KEY") or "unused"


def send(**message):
    print(json.dumps(message, default=str), file=PARENT, flush=True)


def remote(name, failure):
    def run(**arguments):
        with ONE_CALL_AT_A_TIME:
            send(call=name, arguments=arguments)
            reply = json.loads(sys.stdin.readline())
        if "error" in reply:
            raise failure(reply["error"]["message"])
        return reply["value"]

    return run


def pydantic_ai(task):
    from pydantic_ai import Agent, ModelRetry, Tool, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    # By default a tool's error ends the run, and so does a second retry. Here the model sees each.
    tools = [
        Tool.from_schema(remote(name, ModelRetry), name, description, schema, sequential=True)
        for name, description, schema in task["tools"]
    ]
    model = OpenAIChatModel(
        task["model"], provider=OpenAIProvider(base_url=task["url"], api_key=KEY)
    )
    # Its own setting is sent as max_completion_tokens, which not every local server reads.
    settings = {"temperature": 0, "extra_body": {"max_tokens": task["max_tokens"]}}
    agent = Agent(model, tools=tools, model_settings=settings, retries=task["max_steps"])
    limits, history = UsageLimits(request_limit=task["max_steps"]), []

    def answer(text):
        result = agent.run_sync(text, message_history=history, usage_limits=limits)
        history.extend(result.new_messages())
        return result.output

    return answer


def smolagents(task):
    from smolagents import LogLevel, OpenAIModel, Tool, ToolCallingAgent

    def as_input(field, is_required):
        choices = (choice for choice in field.get("anyOf", ()) if choice["type"] != "null")
        made = {"description": "", **field, **next(choices, {})}
        made.pop("anyOf", None)
        return made if is_required else {**made, "nullable": True}

    def as_tool(name, description, schema):
        required = schema.get("required", ())
        members = {
            "name": name,
            "description": description,
            "inputs": {n: as_input(f, n in required) for n, f in schema["properties"].items()},
            "output_type": "any",
            "skip_forward_signature_validation": True,
            "forward": staticmethod(remote(name, ValueError)),
        }
        return type(name, (Tool,), members)()

    model = OpenAIModel(
        task["model"], task["url"], KEY, temperature=0, max_tokens=task["max_tokens"]
    )
    tools = [as_tool(*tool) for tool in task["tools"]]
    agent = ToolCallingAgent(
        tools, model, max_steps=task["max_steps"], verbosity_level=LogLevel.OFF
    )
    return lambda text: str(agent.run(text, reset=False))


def is_server_error(error):
    from openai import APIError

    return error is not None and (isinstance(error, APIError) or is_server_error(error.__cause__))


def main():
    make = {"pydantic-ai": pydantic_ai, "smolagents": smolagents}[sys.argv[1]]
    for line in iter(sys.stdin.readline, ""):
        answer = make(task := json.loads(line))
        try:
            for text in task["inputs"]:
                send(asks=text)
                send(answers=answer(text))
            send(stopped="", errored=False)
        except Exception as error:
            send(stopped=f"{type(error).__name__}: {error}", errored=is_server_error(error))


if __name__ == "__main__":
    main()
