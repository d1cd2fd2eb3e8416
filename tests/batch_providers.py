"""Stand-ins for OpenAI's and Anthropic's batch APIs, which keep count of what they bill.

`answer(body)` gives each reply, as for `ChatServer`. `hook(event)` is called before and after
each operation ("before create", "after create"), and may return a response to give in its place.
"""

import email
import itertools
import json
import re
import threading
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

from tests.providers import Anthropic, BothFormats, misfit, whole
from tests.servers import Raw, error

HANG_UP = Raw(b"")


def lines_of(items):
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items).encode()


class Batches:
    # How the next batches end. In one that is expired or cancelled, the first request has run.
    endings = ()
    polls_needed = 2
    page_size = 2

    def __init__(self, answer):
        super().__init__()
        self.answer, self.hook = answer, lambda event: None
        self.batches, self.files, self.billed, self.direct, self.sizes = {}, {}, [], [], []
        self._work, self._ids, self._lock = {}, itertools.count(1), threading.RLock()
        outer = self

        class Handler(self._http.RequestHandlerClass):
            def do_POST(self):
                data = self.rfile.read(int(self.headers.get("content-length", 0)))
                with outer._lock:
                    response = outer.route(self.command, self.path, data, self.headers)
                if response is HANG_UP:
                    self.close_connection = True
                    return
                self.send_response(response.status)
                self.send_header("content-type", response.content_type)
                self.send_header("content-length", str(len(response.body)))
                self.end_headers()
                self.wfile.write(response.body)

            do_GET = do_DELETE = do_POST

        self._http.RequestHandlerClass = Handler

    def route(self, method, path, data, headers):
        url = urlsplit(path)
        if not (headers["authorization"] or headers["x-api-key"]):
            return error(401, "No key")
        for pattern, name in self.operations.items():
            if found := re.fullmatch(pattern, f"{method} {url.path}"):
                if instead := self.hook(f"before {name}"):
                    return instead
                if not all(id in self.batches or id in self.files for id in found.groups()):
                    return error(404, "No such object")
                self._data, self._sent, self._query = data, headers, dict(parse_qsl(url.query))
                response = getattr(self, name)(*found.groups())
                return self.hook(f"after {name}") or response
        self.direct.append(body := json.loads(data))
        return self.run(path, body, headers)

    def run(self, path, body, headers):
        self.replies = [self.answer]
        return self.respond(path, body, headers)

    def page(self, items, cursor):
        items = list(items)[::-1]
        ids = [item["id"] for item in items]
        start = ids.index(self._query[cursor]) + 1 if cursor in self._query else 0
        end = start + min(self.page_size, int(self._query.get("limit", 20)))
        ends = {"first_id": ids[start], "last_id": ids[start:end][-1]} if ids[start:] else {}
        return whole({"data": items[start:end], "has_more": end < len(items), **ends})

    def begin(self, batch, requests):
        """The requests run, and are billed, whether or not anyone comes for the results."""
        names = [name for name, _, _ in requests]
        assert len(set(names)) == len(names), "custom_ids must be unique"
        ending, *self.endings = self.endings or ["completed"]
        results = {}
        for name, path, body in requests[: {"completed": None, "failed": 0}.get(ending, 1)]:
            assert not body.get("stream"), "a batch cannot stream"
            response = self.run(path, body, self._sent)
            results[name] = (response.status, json.loads(response.body))
            self.billed += [name] * (response.status == 200)
        self.batches[batch["id"]] = batch
        self.sizes.append(len(requests))
        self._work[batch["id"]] = [0, ending, names[::-1], results]
        return self.shown(batch)

    def retrieve(self, id):
        work = self._work[id]
        work[0] += 1
        if work[0] >= self.polls_needed and self.is_running(self.batches[id]):
            self.end(self.batches[id], *work[1:])
        return self.shown(self.batches[id])

    def cancel(self, id):
        self.end(self.batches[id], "cancelled", *self._work[id][2:])
        self.batches[id]["was_cancelled"] = True
        return self.shown(self.batches[id])


class OpenAIBatches(Batches, BothFormats):
    provider, model = "openai", "gpt-6.2-sol"
    operations = {
        "POST /v1/files": "upload",
        "GET /v1/files": "list_files",
        r"GET /v1/files/([\w-]+)/content": "results",
        r"DELETE /v1/files/([\w-]+)": "delete",
        "POST /v1/batches": "create",
        "GET /v1/batches": "list",
        r"GET /v1/batches/(\w+)": "retrieve",
        r"POST /v1/batches/(\w+)/cancel": "cancel",
    }

    def shown(self, batch):
        from openai.types import Batch

        Batch.model_validate(batch)
        return whole(batch)

    def keep(self, name, purpose, content):
        id = f"file-{next(self._ids)}"
        about = {"id": id, "object": "file", "filename": name, "purpose": purpose}
        self.files[id] = ({**about, "bytes": len(content), "created_at": 1}, content)
        return id

    def upload(self):
        head = f"content-type: {self._sent['content-type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + self._data).get_payload()
        form = {part.get_param("name", header="content-disposition"): part for part in parts}
        name = form["file"].get_filename()
        if form["purpose"].get_payload() != "batch" or not name.endswith(".jsonl"):
            return error(400, "A batch needs a .jsonl file with the purpose batch")
        return whole(self.files[self.keep(name, "batch", form["file"].get_payload(decode=True))][0])

    def list_files(self):
        return self.page((about for about, _ in self.files.values()), "after")

    def results(self, id):
        return Raw(self.files[id][1], content_type="application/octet-stream")

    def delete(self, id):
        del self.files[id]
        return whole({"id": id, "object": "file", "deleted": True})

    def list(self):
        return self.page(self.batches.values(), "after")

    def create(self):
        from openai.types import BatchCreateParams

        if problem := misfit(BatchCreateParams, asked := json.loads(self._data)):
            return error(400, problem)
        lines = [json.loads(line) for line in self.files[asked["input_file_id"]][1].splitlines()]
        kinds = {(line["method"], line["url"], line["body"]["model"]) for line in lines}
        if kinds != {("POST", asked["endpoint"], lines[0]["body"]["model"])}:
            return error(400, "A batch has one endpoint and one model")
        asked.pop("output_expires_after", None)
        batch = {"id": f"batch_{next(self._ids)}", "object": "batch", "status": "in_progress"}
        batch |= {**asked, "created_at": int(time.time())}
        return self.begin(batch, [(line["custom_id"], line["url"], line["body"]) for line in lines])

    def is_running(self, batch):
        return batch["status"] == "in_progress"

    def end(self, batch, ending, names, results):
        batch["status"] = ending
        if ending == "failed":
            problem = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}
            batch["errors"] = {"object": "list", "data": [problem]}
            return
        files = {}
        for name in names:
            status, body = results.get(name, (None, None))
            response = status and {"status_code": status, "request_id": f"req_{name}", "body": body}
            unrun = None if status else {"code": f"batch_{ending}", "message": "It did not run."}
            line = {"id": "batch_req_1", "custom_id": name, "response": response, "error": unrun}
            files.setdefault("output" if status == 200 else "error", []).append(line)
        for kind, lines in files.items():
            batch[f"{kind}_file_id"] = self.keep(f"{kind}.jsonl", "batch_output", lines_of(lines))


class AnthropicBatches(Batches, Anthropic):
    provider = "anthropic"
    operations = {
        "POST /v1/messages/batches": "create",
        "GET /v1/messages/batches": "list",
        r"GET /v1/messages/batches/(\w+)": "retrieve",
        r"GET /v1/messages/batches/(\w+)/results": "results",
        r"POST /v1/messages/batches/(\w+)/cancel": "cancel",
    }

    def route(self, method, path, data, headers):
        if not headers["anthropic-version"]:
            return error(400, "anthropic-version: header is required")
        return super().route(method, path, data, headers)

    def shown(self, batch):
        from anthropic.types.messages import MessageBatch

        MessageBatch.model_validate(batch)
        return whole(batch)

    def list(self):
        return self.page(self.batches.values(), "after_id")

    def create(self):
        from anthropic.types.messages import BatchCreateParams

        if problem := misfit(BatchCreateParams, asked := json.loads(self._data)):
            return error(400, problem)
        if not all(re.fullmatch(r"[\w-]{1,64}", r["custom_id"], re.A) for r in asked["requests"]):
            return error(400, "custom_id: String should match pattern")
        counts = dict.fromkeys(("canceled", "errored", "expired", "succeeded"), 0)
        now = datetime.now(UTC).isoformat()
        batch = {"id": f"msgbatch_{next(self._ids)}", "type": "message_batch"}
        batch |= {"created_at": now, "expires_at": now, "processing_status": "in_progress"}
        batch["request_counts"] = {**counts, "processing": len(asked["requests"])}
        requests = [(r["custom_id"], "/v1/messages", r["params"]) for r in asked["requests"]]
        return self.begin(batch, requests)

    def is_running(self, batch):
        return batch["processing_status"] == "in_progress"

    def end(self, batch, ending, names, results):
        lines = []
        for name in names:
            status, body = results.get(name, (None, None))
            result = {"type": "expired" if ending == "expired" else "canceled"}
            if status == 200:
                result = {"type": "succeeded", "message": body}
            elif status:
                kind = "invalid_request_error" if status == 400 else "api_error"
                problem = {"type": "error", "error": {"type": kind, **body["error"]}}
                result = {"type": "errored", "error": problem}
            batch["request_counts"]["processing"] -= 1
            batch["request_counts"][result["type"]] += 1
            lines.append({"custom_id": name, "result": result})
        self._work[batch["id"]].append(lines_of(lines))
        batch["processing_status"] = "ended"
        batch["results_url"] = f"{self.url}/messages/batches/{batch['id']}/results"

    def results(self, id):
        return Raw(self._work[id][4], content_type="application/x-jsonl")
