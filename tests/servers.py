"""Loopback servers that the tests start. The chat server refuses what OpenAI refuses."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

OWN_PORTS = set()


@dataclass
class Raw:
    """A response, exactly as given."""

    body: bytes
    status: int = 200
    content_type: str = "application/json"
    byte_by_byte: bool = False
    headers: dict = field(default_factory=dict)


def error(status, message, **headers):
    return Raw(json.dumps({"error": {"message": message}}).encode(), status, headers=headers)


def sse(*chunks, done=True):
    events = [f"data: {json.dumps(chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"] * done
    return Raw("".join(events).encode(), content_type="text/event-stream")


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def wire_call(name, arguments, call_id="call_0"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def calls(*made, finish="tool_calls", **more):
    return {"content": None, "tool_calls": list(made), "finish": finish, **more}


class Server:
    """Gives its replies in order. `routes` answers other paths."""

    path = ""

    def __init__(self, replies=(), routes=None):
        self.replies, self.routes = list(replies), routes or {}
        self.requests, self.headers, self.paths, self.peers = [], [], [], set()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                data = self.rfile.read(int(self.headers.get("content-length", 0)))
                outer.last_body = data
                outer.peers.add(self.client_address)
                is_form = "urlencoded" in self.headers.get("content-type", "")
                body = dict(parse_qsl(data.decode())) if is_form else json.loads(data or "{}")
                response = outer.respond(self.path, body, self.headers)
                self.send_response(response.status)
                self.send_header("content-type", response.content_type)
                self.send_header("content-length", str(len(response.body)))
                for name, value in response.headers.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                step = 1 if response.byte_by_byte else len(response.body) or 1
                for start in range(0, len(response.body), step):
                    self.wfile.write(response.body[start : start + step])

            do_GET = do_POST

            def log_message(self, *args):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.handle_error = lambda *args: None
        OWN_PORTS.add(self._http.server_port)
        self.host = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.host}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def respond(self, path, body, headers):
        if path in self.routes:
            return Raw(json.dumps(self.routes[path]).encode())
        if not re.fullmatch(self.path, path):
            return Raw(b"404 page not found", 404, "text/plain")
        self.requests.append(body)
        self.headers.append(headers)
        self.paths.append(path)
        if problem := self.problem_with(body):
            return error(400, problem)
        if not self.replies:
            return error(400, "the test server has no reply left")
        reply = self.replies.pop(0)
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, Raw):
            return reply
        return self.encode({"content": reply} if isinstance(reply, str) else dict(reply), body)


class ChatServer(Server):
    path = "/v1/chat/completions"

    def problem_with(self, body):
        if re.match(r"o\d|gpt-[5-9]", body["model"]) and {"max_tokens", "stop"} & body.keys():
            return "Unsupported parameter for this model"
        if body.get("tools") == [] or ("stream_options" in body and not body.get("stream")):
            return "Invalid parameter"
        for tool in body.get("tools", ()):
            if not re.fullmatch(r"[\w-]{1,64}", tool["function"]["name"], re.A):
                return "Invalid function name"
        waiting, seen = set(), set()
        for message in [*body["messages"], {"role": "end"}]:
            if message["role"] == "tool":
                if message["tool_call_id"] not in waiting:
                    return "A tool message must answer a preceding call"
                waiting.remove(message["tool_call_id"])
            elif waiting:
                return "Each call must be followed by its result"
            for call in message.get("tool_calls", ()):
                if not call["id"] or call["id"] in seen:
                    return "Duplicate or missing call id"
                if not isinstance(json.loads(call["function"]["arguments"] or "0"), dict):
                    return "Arguments must be a JSON object"
                waiting.add(call["id"])
                seen.add(call["id"])
        return None

    def encode(self, message, body):
        finish, logprobs = message.pop("finish", "stop"), message.pop("logprobs", None)
        usage = {"prompt_tokens": 10, "completion_tokens": 3}
        if not body.get("stream"):
            choice = {"message": message, "finish_reason": finish, "logprobs": logprobs}
            return Raw(json.dumps({"choices": [choice], "usage": usage}).encode())
        text = message.pop("content") or ""
        made = [{**call, "index": i} for i, call in enumerate(message.pop("tool_calls", ()))]
        return sse(
            chunk(role="assistant", **message),
            *(chunk(content=text[i : i + 3]) for i in range(0, len(text), 3)),
            chunk(finish, tool_calls=made),
            {"choices": [], "usage": usage},
        )


class OllamaServer(Server):
    path = "/api/chat"

    def problem_with(self, body):
        for message in body["messages"]:
            for call in message.get("tool_calls", ()):
                if not isinstance(call["function"]["arguments"], dict):
                    return "cannot unmarshal string into arguments"
        return None

    def encode(self, message, body):
        end = {"done": True, "done_reason": message.pop("finish", "stop"), "eval_count": 3}
        if not body["stream"]:
            return Raw(json.dumps({"message": message, **end}).encode())
        lines = [{"message": message, "done": False}, {"message": {"content": ""}, **end}]
        text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
        return Raw(text.encode(), content_type="application/x-ndjson", byte_by_byte=True)


class Site(Server):
    """Pages by path, each a `Raw` or JSON data. It keeps its `visits`."""

    def __init__(self, pages):
        super().__init__()
        self.pages, self.visits, self.port = pages, [], self._http.server_port

    def respond(self, path, body, headers):
        url = urlsplit(path)
        self.visits.append(SimpleNamespace(query=dict(parse_qsl(url.query)), headers=headers))
        page = self.pages.get(url.path, Raw(b"no such page", 404))
        return page if isinstance(page, Raw) else Raw(json.dumps(page).encode())
