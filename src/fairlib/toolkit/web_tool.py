"""What the tools that use the web share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from fairlib.core.errors import ToolError
from fairlib.core.interfaces.tools import AbstractTool, TextResult
from fairlib.core.types import SideEffect
from fairlib.security.web import WebClient


class WebTool(AbstractTool):
    output_schema = TextResult
    side_effect = SideEffect.EXTERNAL_READ
    reaches_network = True
    # None need be declared, since the client checks each host as it is reached.
    network_egress: Sequence[tuple[str, int]] | None = ()
    client: WebClient

    async def _json(
        self,
        service: str,
        url: str,
        params: Mapping[str, Any],
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        page = await self.client.get(url, params, headers, configured=True)
        if page.status != 200:
            raise ToolError(
                f"{service} answered {page.status}. {self._advice(page.status)}".strip()
            )
        return page.json()

    def _advice(self, status: int) -> str:
        return "Check its key." if status in (401, 403, 422) else ""
