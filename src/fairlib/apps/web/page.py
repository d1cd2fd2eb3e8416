"""Puts the page on the server."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse

from fairlib.apps.api.app import Server
from fairlib.apps.api.service import Caller
from fairlib.apps.chats import chat_id, version_ids
from fairlib.apps.choice import Choice
from fairlib.apps.web import actions, live, panels
from fairlib.apps.web.rendering import html_response
from fairlib.apps.web.sign_in import CookieSignIn
from fairlib.apps.web.site import Site
from fairlib.apps.web.visit import LONGEST_ID, TheSite
from fairlib.core.ids import is_nested

router = APIRouter(include_in_schema=False)


@router.get("/")
async def new_chat(site: TheSite, caller: Caller) -> Response:
    return html_response("page.html", site=site, caller=caller, id=secrets.token_hex(8), version="")


@router.get("/c/{id:path}")
async def open_chat(
    site: TheSite, caller: Caller, id: str, version: Annotated[int | None, Query(ge=1)] = None
) -> Response:
    if id != chat_id(id):
        return RedirectResponse(f"/c/{chat_id(id)}", 303)
    is_plain = len(id) <= LONGEST_ID and not is_nested(id)
    if not (is_plain and await version_ids(site.first.store, caller.user, id)):
        return html_response("missing.html", 404)
    return html_response("page.html", site=site, caller=caller, id=id, version=version or "")


class _PageServer(Server):
    def __init__(self, site: Site, tokens: Mapping[str, str]) -> None:
        super().__init__(site.service, tokens, None, ())
        self._site = self.routes.state.site = site
        for part in (router, actions.router, live.router, panels.router):
            self.routes.include_router(part)

    @contextlib.asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        async with super().lifespan(app):
            try:
                yield
            finally:  # before the store that they share is closed
                for service in list(self._site.services.values())[1:]:
                    await service.agent.aclose()


def create_page(choice: Choice, tokens: Mapping[str, str]) -> Any:
    """The ASGI app of `fair web`: all that `fair serve` has, and the page."""
    site = Site(choice, tokens)
    return CookieSignIn(_PageServer(site, tokens), tokens, site.first.config.server)
