"""Stand-ins for the hosted providers. Each checks a request against its SDK's own types, and
against the rules that the provider documents. Replies are scripted as for `ChatServer`."""

import functools
import json
import re

from pydantic import BaseModel, TypeAdapter

from fairlib import Agent
from tests.servers import ChatServer, OllamaServer, Raw, Server

KEY = "TESTKEY9"


@functools.cache
def _checker(kind):
    return TypeAdapter(kind)


def _plain(value):
    if isinstance(value, BaseModel):  # a request may hold the blocks of a reply
        return value.model_dump(exclude_unset=True, exclude=set(value.model_extra or ()))
    return list(value)


def misfit(kind, value):
    """Why a value is not of an SDK's type. Pydantic drops unknown keys, which shows as a change."""
    try:
        checked = json.loads(json.dumps(_checker(kind).validate_python(value), default=_plain))
    except ValueError as error:
        return str(error)[:600]
    return None if checked == value else f"Extra inputs are not permitted: {value}"


def events(*payloads):
    lines = (f"event: {p.get('type', 'message')}\ndata: {json.dumps(p)}\n\n" for p in payloads)
    return Raw("".join(lines).encode(), content_type="text/event-stream")


def whole(payload):
    return Raw(json.dumps(payload).encode())


def pieces(text):
    return [text[i : i + 3] for i in range(0, len(text), 3)]


def subschemas(schema):
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for child in [*children, *([schema["items"]] if "items" in schema else [])]:
        yield from subschemas(child)


def not_strict(schema):
    for node in subschemas(schema):
        closed = node.get("additionalProperties") is False
        complete = set(node.get("required", ())) == set(node.get("properties", ()))
        if not ({"type", "anyOf"} & node.keys()) or {"default", "oneOf", "allOf"} & node.keys():
            return f"Invalid schema: {node}"
        if node.get("type") == "object" and not (closed and complete):
            return "Invalid schema: every object must be closed, and every key required"
    return None


class StandIn:
    model = "m"
    provider = ""
    place = {}

    @property
    def base_url(self):
        return self.url

    def adapter(self, model=None, **arguments):
        kwargs = {"base_url": self.base_url, "api_key": KEY, **self.place, **arguments}
        alias = {"provider": self.provider, "model_name": model or self.model, "kwargs": kwargs}
        from fairlib import Config

        adapter = Agent("it", config=Config(models={"it": alias})).model
        adapter.retry_settings = None
        return adapter

    def cut(self, text):
        """A reply that begins with `text`, and is closed before its end."""

        def reply(body):
            full = self.encode({"content": text + " " * 3 + "NEVER"}, body)
            end = full.body.rindex(b"\n", 0, full.body.index(b"NEV")) if b"\n" in full.body else 9
            end = full.body.rfind(b"\n\n", 0, end + 1) + 2 if b"data:" in full.body else end + 1
            return Raw(full.body[:end], content_type=full.content_type)

        return reply


class Compatible(StandIn, ChatServer):
    def problem_with(self, body):
        from openai.types.chat import ChatCompletionMessageParam

        for message in body["messages"]:
            standard = {k: v for k, v in message.items() if not re.match("reasoning|thinking", k)}
            if problem := misfit(ChatCompletionMessageParam, standard):
                return problem
        wanted = body.get("response_format", {}).get("json_schema", {})
        functions = [tool["function"] for tool in body.get("tools", ())]
        for item in filter(lambda item: item.get("strict"), [wanted, *functions]):
            if problem := not_strict(item.get("schema") or item["parameters"]):
                return problem
        return super().problem_with(body)


class OpenAI(Compatible):
    model, deployments = "gpt-4o", {}

    def problem_with(self, body):
        from openai.types.chat import completion_create_params as params

        ids = [call["id"] for message in body["messages"] for call in message.get("tool_calls", ())]
        if any(len(call_id) > 40 for call_id in ids):
            return "An id is too long"
        if len(body.get("tools", ())) > 128:
            return "Invalid 'tools': array too long"
        model = self.deployments.get(body["model"], body["model"])
        if body.get("tools") and re.match(r"gpt-(5\.[6-9]|[6-9])", model):
            return (
                f"Function tools with reasoning_effort are not supported for {model} in "
                "/v1/chat/completions. Please use /v1/responses instead."
            )
        return misfit(params.CompletionCreateParams, body) or super().problem_with(body)


class Azure(OpenAI):
    path = r"/openai/(v1/chat/completions|deployments/[\w.-]+/chat/completions\?api-version=.+)"
    base_url = property(lambda self: self.host)

    def problem_with(self, body):
        is_signed = self.headers[-1]["api-key"] or self.headers[-1]["authorization"]
        return super().problem_with(body) if is_signed else "No api-key header"


class Mistral(Compatible):
    model = "mistral-small-latest"

    def problem_with(self, body):
        roles = " ".join(message["role"] for message in body["messages"])
        if {"seed", "stream_options", "max_completion_tokens"} & body.keys():
            return "Extra inputs are not permitted"
        if re.search("tool user|. system|assistant$", roles):
            return f"Unexpected order of roles: {roles}"
        ids = [call["id"] for message in body["messages"] for call in message.get("tool_calls", ())]
        if not all(re.fullmatch("[a-zA-Z0-9]{9}", call_id) for call_id in ids):
            return "Tool call id must be a-z, A-Z, 0-9, with a length of 9"
        plain = [
            {**m, "content": [block for block in m["content"] if block["type"] != "thinking"]}
            if isinstance(m["content"], list)
            else m
            for m in body["messages"]
        ]
        return super().problem_with({**body, "messages": plain})


class Groq(Compatible):
    def problem_with(self, body):
        named = any("name" in message for message in body["messages"])
        return "Unsupported field" if named or "logprobs" in body else super().problem_with(body)


class DeepSeek(Compatible):
    model = "deepseek-flash"

    def problem_with(self, body):
        if "json_schema" in body.get("response_format", {}):
            return "This type is unavailable now"
        said = [m for m in body["messages"] if m["role"] == "assistant" and body.get("tools")]
        if any("reasoning_content" not in message for message in said):
            return "Missing reasoning_content"
        return super().problem_with(body)


class Ollama(StandIn, OllamaServer):
    def encode(self, message, body):
        made = [call["function"] for call in message.pop("tool_calls", ())]
        message["tool_calls"] = [
            {"function": {**call, "arguments": json.loads(call["arguments"])}} for call in made
        ]
        finish = {"tool_calls": "stop"}.get(message.get("finish"), message.get("finish", "stop"))
        end = {"done": True, "done_reason": finish, "eval_count": 3, "prompt_eval_count": 10}
        if not body["stream"]:
            return whole({"message": message, **end})
        lines = [{"message": {"content": piece}} for piece in pieces(message["content"] or "")]
        lines.append({"message": {"tool_calls": message["tool_calls"]}, **end})
        text = "".join(json.dumps({"done": False, **line}) + "\n" for line in lines)
        return Raw(text.encode(), content_type="application/x-ndjson")


class Anthropic(StandIn, Server):
    """A reply may give `blocks` to go before its text."""

    path, model = "/v1/messages", "claude-sonnet-4-6"
    base_url = property(lambda self: self.host)

    def problem_with(self, body):
        from anthropic.types import message_create_params as params

        version, sampling = self.headers[-1]["anthropic-version"], ("temperature", "top_p", "top_k")
        if version not in ("2026-10-21", "2023-06-01") or not self.headers[-1]["authorization"]:
            return "A version and a key are required"
        current = {k: v for k, v in body.items() if version > "2026" or k not in sampling}
        if problem := misfit(params.MessageCreateParams, current):
            return problem
        if not all(re.fullmatch(r"[\w-]{1,64}", t["name"], re.A) for t in body.get("tools", ())):
            return "tools.name: String should match pattern"
        if schema := body.get("output_config", {}).get("format", {}).get("schema"):
            if any({"minimum", "maxLength"} & node.keys() for node in subschemas(schema)):
                return "A numeric rule is not supported"
            if problem := not_strict(schema):
                return problem
        return self._problem_with_turns(body["messages"])

    def _problem_with_turns(self, turns):
        waiting, seen = [], set()
        for index, turn in enumerate(turns):
            if turn["role"] != ("user", "assistant")[index % 2] or not turn["content"]:
                return "Roles must alternate, from the user, and none may be empty"
            if isinstance(blocks := turn["content"], str):
                continue
            results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            first = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            if sorted(results) != sorted(waiting) or results != first:
                return "Each tool_use must have its tool_result at the start of the next message"
            if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
                return "Text content blocks must contain non-whitespace text"
            if any(block["type"] == "thinking" and not block["signature"] for block in blocks):
                return "Invalid signature in thinking block"
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            for call_id in waiting:
                if call_id in seen or not re.fullmatch(r"[\w-]+", call_id, re.A):
                    return "tool_use ids must be unique, and match the pattern"
                seen.add(call_id)
        is_paused = any(b["type"] == "server_tool_use" for b in turns[-1]["content"] if "type" in b)
        return (
            None
            if turns[-1]["role"] == "user" or is_paused
            else "This model does not support prefill"
        )

    def encode(self, message, body):
        blocks = list(message.get("blocks", ()))
        if message.get("content"):
            blocks.append({"type": "text", "text": message["content"]})
        for call in message.get("tool_calls", ()):
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
        names = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens"}
        finish = message.get("finish", "stop")
        reason = {**names, "content_filter": "refusal"}.get(finish, finish)
        usage = {"input_tokens": 10, "output_tokens": 3, **message.get("usage", {})}
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body.get("model")}
        if not body.get("stream"):
            return whole({**head, "content": blocks, "stop_reason": reason, "usage": usage})
        begun = {**head, "content": [], "usage": {**usage, "output_tokens": 1}}
        return events(
            {"type": "message_start", "message": begun},
            {"type": "ping"},
            *(event for index, block in enumerate(blocks) for event in self._block(index, block)),
            {
                "type": "message_delta",
                "delta": {"stop_reason": reason},
                "usage": {"output_tokens": 3, **message.get("usage", {})},
            },
            {"type": "message_stop"},
        )

    def _block(self, index, block):
        grown = {key: block[key] for key in ("text", "thinking", "signature") if key in block}
        start = {**block, **dict.fromkeys(grown, ""), **({"input": {}} if "input" in block else {})}
        cited = start.pop("citations", ())
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for citation in cited:
            delta = {"type": "citations_delta", "citation": citation}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        if block.get("input"):
            grown["partial_json"] = json.dumps(block["input"])
        for key, text in grown.items():
            for piece in [text] if key == "signature" else pieces(text):
                delta = {"type": f"{key.replace('partial', 'input')}_delta", key: piece}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}


class Gemini(StandIn, Server):
    """It signs the first call of each reply, and wants that signature back."""

    path = r"/v1(beta)?/models/[\w.-]+:(generateContent|streamGenerateContent\?alt=sse)"
    key_header = "x-goog-api-key"
    model, signature = "gemini-3.6-flash", "c2lnbmVkIGJ5IEdlbWluaSE="
    base_url = property(lambda self: self.host)

    def problem_with(self, body):
        from google.genai import types

        if not self.headers[-1][self.key_header]:
            return "API key not valid"
        fields = {"contents", "tools", "systemInstruction", "generationConfig", "continuationToken"}
        try:
            types.GenerationConfig.model_validate(body.get("generationConfig", {}))
            tools = [types.Tool.model_validate(tool) for tool in body.get("tools", ())]
            for turn in [*body["contents"], body.get("systemInstruction", {})]:
                types.Content.model_validate_json(json.dumps(turn))
        except ValueError as error:
            return str(error)[:600]
        for function in (
            function for tool in tools for function in tool.function_declarations or ()
        ):
            if not re.fullmatch(r"[A-Za-z_][\w.:-]{0,127}", function.name):
                return "Invalid function name"
        choice = types.ToolConfig.model_validate(body.get("toolConfig", {}))
        is_mixed = len({bool(tool.function_declarations) for tool in tools}) == 2
        is_flagged = bool(choice.include_server_side_tool_invocations)
        if is_flagged != (is_mixed and self.provider == "gemini"):
            return "Built-in tools and functions need include_server_side_tool_invocations"
        unknown = body.keys() - fields - {"toolConfig"}
        return f"Unknown name {unknown}" if unknown else self._problem_with_turns(body["contents"])

    def _problem_with_turns(self, turns):
        waiting = []
        for turn in turns:
            if turn["role"] not in ("user", "model") or not turn["parts"]:
                return "A turn needs a role and parts"
            results = [p["functionResponse"] for p in turn["parts"] if "functionResponse" in p]
            if [result["name"] for result in results] != waiting:
                return "The number of function responses must equal that of the calls"
            made = [part for part in turn["parts"] if "functionCall" in part]
            known = (self.signature, "skip_thought_signature_validator")
            if made and made[0].get("thoughtSignature") not in known:
                return "Function call is missing a thought_signature"
            waiting = [part["functionCall"]["name"] for part in made]
        return None

    def encode(self, message, body):
        streamed, text = "stream" in self.paths[-1], message.get("content") or ""
        parts = [{"text": piece} for piece in (pieces(text) if streamed else [text]) if piece]
        for index, call in enumerate(message.get("tool_calls", ())):
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            signed = {} if index else {"thoughtSignature": self.signature}
            parts.append({"functionCall": {"name": name, "args": arguments}, **signed})
        parts = [*message.get("parts", ()), *parts]
        names = {"tool_calls": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
        finish = message.get("finish", "stop")
        ending = {"finishReason": names.get(finish, finish.upper()), **message.get("more", {})}
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 2, "thoughtsTokenCount": 1}

        def chunk(parts, **ending):
            content = {"content": {"role": "model", "parts": parts}} if parts else {}
            return {"candidates": [{**content, **ending}], "usageMetadata": usage}

        if not streamed:
            return whole(chunk(parts, **ending))
        chunks = [*(chunk([part]) for part in parts), chunk([], **ending)]
        data = "".join(f"data: {json.dumps(item)}\r\n\n" for item in chunks)
        return Raw(data.encode(), content_type="text/event-stream")


class Responses(StandIn, Server):
    """A reply may give `items` to go before its text."""

    path, model = "/v1/responses", "gpt-6.2-sol"

    def problem_with(self, body):
        from openai.types.responses import response_create_params as params

        items = body["input"] if isinstance(body["input"], list) else []
        kinds = [item.get("type", "message") for item in items]
        made, answered = (
            [item["call_id"] for item in items if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        if sorted(made) != sorted(set(answered)):
            return "Each function call needs one output"
        for index in (i for i, kind in enumerate(kinds) if kind == "reasoning"):
            if not items[index].get("encrypted_content"):
                return "Item not found. Items are not persisted when store is false"
            if index + 1 == len(items) or "id" not in items[index + 1]:
                return "A reasoning item was provided without its required following item"
        wanted = body.get("text", {}).get("format", {})
        functions = [tool for tool in body.get("tools", ()) if tool["type"] == "function"]
        for item in [*functions, *([wanted] if wanted else [])]:
            schema = item.get("schema") or item["parameters"]
            if item.get("strict", True) and (problem := not_strict(schema)):
                return problem
        return misfit(params.ResponseCreateParams, body)

    def encode(self, message, body):
        items, text = list(message.get("items", ())), message.get("content") or ""
        if text:
            content = [
                {"type": "output_text", "text": text, "annotations": message.get("annotations", [])}
            ]
            said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
            items.append({**said, "content": content, **message.get("more", {})})
        for index, call in enumerate(message.get("tool_calls", ())):
            made = {"type": "function_call", "id": f"fc_{index}", "call_id": call["id"]}
            items.append({**made, **call["function"]})
        finish = message.get("finish", "stop")
        reason = {"stop": None, "tool_calls": None, "length": "max_output_tokens"}.get(
            finish, finish
        )
        response = {
            "id": "resp_1",
            "object": "response",
            "model": body["model"],
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "error": None,
            "output": items,
            "usage": {"input_tokens": 10, "output_tokens": 3},
        }
        if not body.get("stream"):
            return whole(response)
        # The last event's copy of a reasoning item is not the one to keep.
        stale = [{k: v for k, v in item.items() if k != "encrypted_content"} for item in items]
        return events(
            {"type": "response.created", "response": {**response, "output": []}},
            *({"type": "response.output_text.delta", "delta": piece} for piece in pieces(text)),
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": f"response.{response['status']}", "response": {**response, "output": stale}},
        )


class AzureResponses(Responses):
    path, base_url = "/openai/v1/responses", property(lambda self: self.host)


class BothFormats(OpenAI):
    """OpenAI itself, or an Azure resource."""

    path = r"(/openai)?/v1/(chat/completions|responses)"

    def problem_with(self, body):
        kind = Responses if self.paths[-1].endswith("responses") else OpenAI
        return kind.problem_with(self, body)

    def encode(self, message, body):
        kind = Responses if self.paths[-1].endswith("responses") else OpenAI
        return kind.encode(self, message, body)


STAND_INS = {
    "azure-responses": AzureResponses,
    "openai": OpenAI,
    "openai-responses": Responses,
    "azure-openai": Azure,
    "anthropic": Anthropic,
    "gemini": Gemini,
    "deepseek": DeepSeek,
    "mistral": Mistral,
    "groq": Groq,
    "openrouter": Compatible,
    "litellm": Compatible,
    "ollama": Ollama,
    "vllm": Compatible,
    "llamacpp": Compatible,
    "lmstudio": Compatible,
}


def stand_in(name, replies):
    from tests.clouds import CLOUD_STAND_INS

    server = {**STAND_INS, **CLOUD_STAND_INS, "openai:both": BothFormats}[name](replies)
    server.provider = name.partition(":")[0]
    return server
