"""Serves an ASGI app on a port, with errors that a user can act on."""

from __future__ import annotations

import socket
import sys
from typing import Any

from fairlib.core.errors import ConfigurationError

LOOPBACK = ("127.0.0.1", "localhost", "::1")
_SECONDS_TO_FINISH = 3
_BACKLOG = 2_048
_SHORTEST_TOKEN = 16


def checked_token(token: object, whose: str) -> str:
    """Without the spaces around it, which a header does not keep."""
    if not isinstance(token, str) or len(token.strip()) < _SHORTEST_TOKEN:
        raise ConfigurationError(f"{whose} must have at least {_SHORTEST_TOKEN} characters.")
    return token.strip()


async def listen(app: Any, host: str, port: int, announcement: str, **options: Any) -> None:
    """`announcement` has `{}` for the address. Port 0 takes a free one."""
    import uvicorn

    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    except (OSError, OverflowError) as error:
        raise ConfigurationError(f"Cannot listen on {host}:{port} ({error}).") from None
    settings = uvicorn.Config(
        app, log_level="warning", timeout_graceful_shutdown=_SECONDS_TO_FINISH, **options
    )
    web = uvicorn.Server(settings)
    with listener:
        name = f"[{host}]" if ":" in host else host
        print(announcement.format(f"http://{name}:{listener.getsockname()[1]}"), file=sys.stderr)
        try:
            await web.serve([listener])
        finally:
            if web.started and not web.should_exit:  # cancelled
                await web.shutdown([listener])
