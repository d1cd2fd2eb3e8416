"""OpenAI's and Anthropic's batch endpoints. Bodies and replies pass through as they are."""

from __future__ import annotations

import contextlib
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar

import httpx2

from fairlib.core.errors import ConfigurationError, DegradedResponse
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.models.adapters.anthropic import VERSION
from fairlib.models.adapters.failures import status_in
from fairlib.models.adapters.http import HttpAdapter
from fairlib.models.batch_ticket import Reply, Ticket
from fairlib.models.providers import PROVIDERS
from fairlib.models.wire import encoded
from fairlib.provider_batches.journal import Submission

Json = dict[str, Any]
KEPT_SECONDS = 30 * 24 * 3600


def _failed(status: int, message: str) -> Reply:
    return Reply(status, {"error": {"message": message}})


# None of these is billed. An expired request is tried again; a cancelled one was not wanted.
_EXPIRED = _failed(503, "the batch expired before this request ran")
_CANCELLED = _failed(400, "the batch was cancelled before this request ran")
_LEFT_OUT = _failed(400, "the batch ended without a result for this request")


class BatchApi(ABC):
    """`headers` are those of the requests, and may name the project or workspace."""

    max_requests: ClassVar[int]
    max_bytes: ClassVar[int]
    cursor: ClassVar[str]

    def __init__(self, adapter: HttpAdapter, headers: Mapping[str, str]) -> None:
        self._adapter, self._headers = adapter, headers

    @property
    @abstractmethod
    def root(self) -> str: ...

    @abstractmethod
    def line(self, ticket: Ticket) -> bytes: ...

    @abstractmethod
    async def create(self, entry: Submission, lines: Sequence[bytes]) -> str: ...

    @abstractmethod
    def created_at(self, batch: Json) -> float: ...

    @abstractmethod
    def may_be(self, batch: Json, entry: Submission) -> bool:
        """Whether a listed batch can be this one. Its results settle that."""

    @abstractmethod
    def has_ended(self, batch: Json) -> bool: ...

    @abstractmethod
    async def replies(self, batch: Json, names: Sequence[str]) -> dict[str, Reply]:
        """Those that the batch has. Where it is known to be ours, one for each name."""

    async def upload(self, entry: Submission, lines: Sequence[bytes]) -> str | None:
        return None

    async def delete_files(self, entry: Submission, batch: Json | None) -> None:
        return None

    async def get(self, id: str) -> Json:
        return await self._json(f"{self.root}/{id}")

    async def cancel(self, id: str) -> None:
        await self._json(f"{self.root}/{id}/cancel", b"")

    async def newest(self) -> tuple[str, float] | None:
        listed = (await self._json(f"{self.root}?limit=1"))["data"]
        return (listed[0]["id"], self.created_at(listed[0])) if listed else None

    async def candidates(self, entry: Submission) -> list[str]:
        """Of the batches made since it was begun, oldest first."""
        found, (last_id, last_time) = [], entry.after or ("", 0.0)
        async for batch in self._listed(f"{self.root}?limit=100"):
            if batch["id"] == last_id or self.created_at(batch) < last_time:
                break
            if self.may_be(batch, entry):
                found.append(batch["id"])
        return found[::-1]

    async def _listed(self, path: str) -> AsyncIterator[Json]:
        page = await self._json(path)
        while True:
            for item in page["data"]:
                yield item
            if not (page.get("has_more") and page["data"]):
                return
            page = await self._json(f"{path}&{self.cursor}={page['data'][-1]['id']}")

    async def _json(
        self, path: str, body: bytes | None = None, method: str | None = None, **headers: str
    ) -> Json:
        sent = {**self._headers, **headers}
        async with self._adapter._post(path, body, (), sent, method) as response:
            return {**json.loads(await response.aread())}

    async def _lines(self, path: str) -> list[Json]:
        async with self._adapter._post(path, None, (), self._headers) as response:
            # As bytes: text would also be split at the line separators inside a reply.
            return [json.loads(line) for line in (await response.aread()).splitlines() if line]

    def parts(self, tickets: Sequence[Ticket]) -> Iterator[list[Ticket]]:
        """Within the provider's limits. A request too large for any goes alone, to be refused."""
        part: list[Ticket] = []
        size = 0
        for ticket in tickets:
            needs = len(self.line(ticket)) + 1
            if part and (len(part) == self.max_requests or size + needs > self.max_bytes):
                yield part
                part, size = [], 0
            part.append(ticket)
            size += needs
        yield part


class OpenAIBatches(BatchApi):
    max_requests, max_bytes, cursor = 50_000, 200_000_000, "after"
    root = "/batches"

    def line(self, ticket: Ticket) -> bytes:
        head = encoded({"custom_id": ticket.name, "method": "POST", "url": f"/v1{ticket.path}"})
        return b'%b,"body":%b}' % (head[:-1], ticket.body)

    def _file_name(self, entry: Submission) -> str:
        return f"fairlib-{entry.token}.jsonl"

    async def upload(self, entry: Submission, lines: Sequence[bytes]) -> str:
        file = (self._file_name(entry), b"\n".join([*lines, b""]), "application/jsonl")
        form = httpx2.Request("POST", "/", data={"purpose": "batch"}, files={"file": file})
        kind = {"content-type": form.headers["content-type"]}
        return str((await self._json("/files", form.read(), **kind))["id"])

    async def create(self, entry: Submission, lines: Sequence[bytes]) -> str:
        fields = {
            "input_file_id": entry.file,
            "endpoint": f"/v1{entry.path}",
            "completion_window": "24h",
            "metadata": {"fairlib": entry.token},
            "output_expires_after": {"anchor": "created_at", "seconds": KEPT_SECONDS},
        }
        return str((await self._json(self.root, encoded(fields)))["id"])

    def created_at(self, batch: Json) -> float:
        return float(batch["created_at"])

    def may_be(self, batch: Json, entry: Submission) -> bool:
        return (batch.get("metadata") or {}).get("fairlib") == entry.token

    def has_ended(self, batch: Json) -> bool:
        return batch["status"] in ("completed", "failed", "expired", "cancelled")

    async def replies(self, batch: Json, names: Sequence[str]) -> dict[str, Reply]:
        rest = {"expired": _EXPIRED, "cancelled": _CANCELLED}.get(batch["status"], _LEFT_OUT)
        if errors := (batch.get("errors") or {}).get("data"):
            why = f"{errors[0].get('message')} ({errors[0].get('code')})"
            rest = rest if rest is not _LEFT_OUT else _failed(400, f"the batch failed: {why}")
        replies = dict.fromkeys(names, rest)
        for file in filter(None, map(batch.get, ("error_file_id", "output_file_id"))):
            for line in await self._lines(f"/files/{file}/content"):
                if got := line.get("response"):
                    reply = Reply(got["status_code"], got.get("body"), got.get("request_id"))
                else:
                    error = line.get("error") or {}
                    unrun = {"batch_expired": _EXPIRED, "batch_cancelled": _CANCELLED}
                    reply = unrun.get(error.get("code", ""), Reply(status_in(error), line))
                replies[line["custom_id"]] = reply
        return replies

    async def delete_files(self, entry: Submission, batch: Json | None) -> None:
        files = [entry.file, *map((batch or {}).get, ("output_file_id", "error_file_id"))]
        if entry.file is None:  # the reply to its upload was lost
            listed, name = self._listed("/files?purpose=batch"), self._file_name(entry)
            files += [file["id"] async for file in listed if file["filename"] == name]
        for file in filter(None, files):
            with unless_gone():
                await self._json(f"/files/{file}", method="DELETE")


class AnthropicBatches(BatchApi):
    # Less the brackets around the list.
    max_requests, max_bytes, cursor = 100_000, 256_000_000 - 20, "after_id"

    def __init__(self, adapter: HttpAdapter, headers: Mapping[str, str]) -> None:
        super().__init__(adapter, {"anthropic-version": VERSION, **headers})

    @property
    def root(self) -> str:
        return f"{'' if self._adapter.address.endswith('/v1') else '/v1'}/messages/batches"

    def line(self, ticket: Ticket) -> bytes:
        return b'{"custom_id":%b,"params":%b}' % (encoded(ticket.name), ticket.body)

    async def create(self, entry: Submission, lines: Sequence[bytes]) -> str:
        return str((await self._json(self.root, b'{"requests":[%b]}' % b",".join(lines)))["id"])

    def created_at(self, batch: Json) -> float:
        return datetime.fromisoformat(batch["created_at"]).timestamp()

    def may_be(self, batch: Json, entry: Submission) -> bool:
        """A batch there has no metadata, and shows its custom_ids only once it has ended."""
        return bool(sum(batch["request_counts"].values()) == entry.count)

    def has_ended(self, batch: Json) -> bool:
        return bool(batch["processing_status"] == "ended")

    async def replies(self, batch: Json, names: Sequence[str]) -> dict[str, Reply]:
        replies = {}
        # Not by `results_url`: the key goes to no address but the one that the user set.
        for line in await self._lines(f"{self.root}/{batch['id']}/results"):
            result = line["result"]
            if result["type"] == "succeeded":
                reply = Reply(200, result["message"])
            elif result["type"] == "errored":
                error = result["error"]
                reply = Reply(status_in(error.get("error") or error), error)
            else:
                reply = _EXPIRED if result["type"] == "expired" else _CANCELLED
            replies[line["custom_id"]] = reply
        is_ours = not replies.keys().isdisjoint(names)
        return dict.fromkeys(names, _LEFT_OUT) | replies if is_ours else {}


@contextlib.contextmanager
def unless_gone() -> Iterator[None]:
    try:
        yield
    except DegradedResponse as error:
        if error.kind is not error.Kind.NOT_FOUND:
            raise


_APIS: dict[str | None, type[BatchApi]] = {"openai": OpenAIBatches, "anthropic": AnthropicBatches}


def batch_api_of(model: AbstractChatModel) -> tuple[HttpAdapter, type[BatchApi]]:
    if isinstance(model, HttpAdapter) and model.profile.batch_api in _APIS:
        return model, _APIS[model.profile.batch_api]
    name = model.describe_config().full_name
    what = f"at {model.address}" if isinstance(model, HttpAdapter) else f"({type(model).__name__})"
    able = ", ".join(key for key, row in PROVIDERS.items() if row.profile.get("batch_api"))
    raise ConfigurationError(
        f"{name} {what} has no batch API that fairlib can use. Name one model of {able}, or "
        "leave out batch=True (--provider-batch)."
    )
