"""Claude signs its thinking over all that came before, and refuses it once that has changed.

Trimming, a summary and a new system prompt all change it. Such a request is sent again without
the thinking, which is then left out of later requests too.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.errors import DegradedResponse
from fairlib.core.message import Message
from fairlib.models.requests import Deltas

_MOST_REMEMBERED = 50_000


class BoundThinking:
    def __init__(self, provider: str, is_thinking: Callable[[Mapping[str, Any]], bool]) -> None:
        self._provider = provider
        self._is_thinking = is_thinking
        self._refused: dict[int, None] = {}

    async def deltas(
        self, messages: Sequence[Message], send: Callable[[Sequence[Message]], Deltas]
    ) -> Deltas:
        for is_last in (False, True):
            sendable = list(map(self._sendable, messages)) if self._refused else messages
            try:
                async with contextlib.aclosing(send(sendable)) as deltas:
                    async for delta in deltas:
                        yield delta
                return
            except DegradedResponse as error:
                if is_last or error.refused_feature != "replayed_reasoning":
                    raise
            self._refused |= dict.fromkeys(self._key(m) for m in messages if m.carried)
            for oldest in list(self._refused)[:-_MOST_REMEMBERED]:
                self._refused.pop(oldest, None)

    def _key(self, message: Message) -> int:
        return message.derived("carried", lambda m: hash(json.dumps(m.carried, default=str)))

    def _sendable(self, message: Message) -> Message:
        if not message.carried or self._key(message) not in self._refused:
            return message
        return message.derived((self._provider, "without thinking"), self._without_thinking)

    def _without_thinking(self, message: Message) -> Message:
        layout = (message.carried or {}).get(self._provider, ())
        rest = [slot for slot in layout if not self._is_thinking(slot["kept"])]
        return replace(message, carried={self._provider: rest})
