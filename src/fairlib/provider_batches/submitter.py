"""Takes requests to a provider's batch and back. A batch is stored before it is created."""

from __future__ import annotations

import asyncio
import contextlib
import time
from asyncio import sleep
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from fairlib.core.errors import DegradedResponse
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.models.batch_ticket import Postponed, Reply, Ticket
from fairlib.provider_batches.apis import KEPT_SECONDS, BatchApi, batch_api_of, unless_gone
from fairlib.provider_batches.journal import Journal, Submission

T = TypeVar("T")
Outcomes = dict[Ticket, Reply | Exception]

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.05, 60.0
# How long after its request a batch may take to be listed. Only then is it taken as not made.
_LISTING_SECONDS = 120
# With the waits between them, about a quarter of an hour.
_MOST_FAILED_READS = 25
_CANCEL_SECONDS = 10


def _waits() -> Iterator[float]:
    seconds = _FIRST_POLL_SECONDS
    while True:
        yield seconds
        seconds = min(seconds * 2, _LONGEST_POLL_SECONDS)


async def _patiently(read: Callable[[], Awaitable[T]]) -> T:
    """For requests that change nothing."""
    waits = _waits()
    for _ in range(_MOST_FAILED_READS):
        try:
            return await read()
        except DegradedResponse as error:
            if not error.retryable:
                raise
        await sleep(next(waits))
    return await read()


class Submitter:
    def __init__(
        self, model: AbstractChatModel, journal: Journal, report: Callable[[str], None]
    ) -> None:
        self.adapter, self._kind = batch_api_of(model)
        self._journal, self._report = journal, report
        self._headers: dict[Submission, Mapping[str, str]] = {}

    def _api(self, entry: Submission) -> BatchApi:
        usual = self.adapter.options.get("extra_headers") or {}
        return self._kind(self.adapter, self._headers.get(entry, usual))

    async def outcomes(self, tickets: Sequence[Ticket]) -> Outcomes:
        """Submit those that are new, and wait for all."""
        outcomes: Outcomes = {}
        sent: dict[Submission, list[Ticket]] = {}
        alike: dict[object, list[Ticket]] = {}
        for ticket in tickets:
            if entry := self._journal.find(ticket.name):
                sent.setdefault(entry, []).append(ticket)
                self._headers[entry] = ticket.headers
            else:
                alike.setdefault((ticket.path, *ticket.headers.items()), []).append(ticket)
        failures: dict[Submission, DegradedResponse] = {}
        for group in alike.values():
            for part in self._kind(self.adapter, {}).parts(group):
                entry = Submission(part[0].path, [ticket.name for ticket in part], len(part))
                sent[entry], self._headers[entry] = part, part[0].headers
                try:
                    await self._submit(entry, part)
                except DegradedResponse as error:
                    failures[entry] = error
        for entry, part in sent.items():
            replies = await self._replies(entry)
            for ticket in part:
                if replies:
                    outcomes[ticket] = replies[ticket.name]
                else:
                    self._journal.forget(ticket.name)
                    outcomes[ticket] = _copy(failures[entry]) if entry in failures else Postponed()
        return outcomes

    async def _submit(self, entry: Submission, tickets: Sequence[Ticket]) -> None:
        api = self._api(entry)
        lines = [api.line(ticket) for ticket in tickets]
        entry.after = await api.newest()
        self._journal.add(entry)
        await self._journal.save()
        entry.file = await api.upload(entry, lines)
        entry.is_sent, entry.at = True, time.time()
        for ticket in tickets:
            ticket.is_outstanding = True
        await self._journal.save()
        try:
            entry.id = await api.create(entry, lines)
        except DegradedResponse as error:
            # After a timeout or a server's error, the batch may exist all the same.
            entry.is_sent = error.retryable and error.kind is not error.Kind.RATE_LIMIT
            entry.at = time.time()
            await self._journal.save()
            raise
        await self._journal.save()

    async def _replies(self, entry: Submission) -> dict[str, Reply]:
        """Empty if the batch was never made."""
        if entry.id:
            if replies := await self._ended(entry, entry.id):
                return replies
            raise DegradedResponse(f"Batch {entry.id} holds none of the requests sent in it.")
        api, others, waits = self._api(entry), set(), _waits()
        left = min(_LISTING_SECONDS, entry.at + _LISTING_SECONDS - time.time())
        while entry.is_sent:
            for id in await _patiently(lambda: api.candidates(entry)):
                if id not in others and (replies := await self._ended(entry, id)):
                    entry.id = id
                    await self._journal.save()
                    return replies
                others.add(id)
            if left <= 0:
                entry.is_sent = False
            else:
                await sleep(seconds := min(next(waits), left))
                left -= seconds
        return {}

    async def _ended(self, entry: Submission, id: str) -> dict[str, Reply]:
        api, waits, provider = self._api(entry), _waits(), self.adapter.provider
        self._report(f"Waiting for batch {id} at {provider}, with {entry.count} requests.")
        with unless_gone():
            while not api.has_ended(batch := await _patiently(lambda: api.get(id))):
                await sleep(next(waits))
            return await _patiently(lambda: api.replies(batch, entry.names))
        if entry.id is None:  # another's, and deleted since it was listed
            return {}
        raise DegradedResponse(
            f"{provider} no longer has batch {id} or its results, or this key cannot see them. "
            "Use the key that submitted it. A new id, or --fresh, pays for the prompts again.",
            kind=DegradedResponse.Kind.NOT_FOUND,
            provider=provider,
        )

    async def tidy(self) -> None:
        """Delete the files of batches that no run needs. What fails is left for the next time."""
        if not self._journal.submissions:
            return
        await self._journal.save()  # first, so that a restart looks for no deleted file
        for entry in list(self._journal.submissions):
            if entry.at + 2 * KEPT_SECONDS < time.time():  # nothing is left of it there
                self._journal.remove(entry)
            elif not self._journal.needed(entry):
                try:
                    await self._delete(entry)
                except DegradedResponse as error:
                    self._report(f"A batch's files are not deleted yet: {error}")
        await self._journal.save()

    async def _delete(self, entry: Submission) -> None:
        api = self._api(entry)
        with unless_gone():
            batch = await api.get(entry.id) if entry.id else None
            if batch and not api.has_ended(batch):
                return
            await api.delete_files(entry, batch)
        self._journal.remove(entry)

    def outstanding(self) -> list[Submission]:
        """The batches that this process waited for, and whose replies are still needed."""
        return [entry for entry in self._headers if entry.is_sent and self._journal.needed(entry)]

    async def cancel(self, entry: Submission) -> bool:
        with contextlib.suppress(DegradedResponse, TimeoutError):
            if entry.id:
                await asyncio.wait_for(self._api(entry).cancel(entry.id), _CANCEL_SECONDS)
                return True
        return False


def _copy(error: DegradedResponse) -> DegradedResponse:
    """Each request has its own, since retries mark it."""
    said = f"The batch could not be submitted: {error}"
    return DegradedResponse(
        said, kind=error.kind, provider=error.provider, retry_after=error.retry_after
    )
