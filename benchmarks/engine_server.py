"""Lets peers ask the embedded model, by the two chat formats that they speak. Nothing is added to
their prompts, and nothing constrains the replies: neither peer asks for that."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fairlib import Message


def _text(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _reply(model, body):
    limit = body.get("max_tokens") or body["options"]["num_predict"]
    messages = [Message(m["role"], _text(m["content"])) for m in body["messages"]]
    reply = model.invoke(messages, max_tokens=limit, stop=body.get("stop"))
    message, usage = {"role": "assistant", "content": reply.content}, reply.usage
    if "options" in body:
        return {"message": message, "done": True, "done_reason": usage.done_reason}
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": usage.done_reason}],
        "usage": {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.completion_tokens,
        },
    }


@contextlib.contextmanager
def serving(model):
    """The address of a loopback server for this model."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if "messages" not in body:
                self.send_error(404)
                return
            data = json.dumps(_reply(model, body)).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
