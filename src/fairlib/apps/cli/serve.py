"""`fair serve` and `fair web`."""

from __future__ import annotations

import asyncio
import os

from fairlib.apps.choice import Choice
from fairlib.apps.presets import build_agent
from fairlib.core.errors import require_extra
from fairlib.core.listening import listen


def serve(choice: Choice, host: str, port: int) -> None:
    require_extra("api", "fair serve", "fastapi", "uvicorn", "sqlalchemy", "python_multipart")
    from fairlib.apps.api.app import create_app
    from fairlib.apps.guard import tokens_for

    tokens = tokens_for(host)
    agent = build_agent(choice, stored=True)
    limit = agent.config.server.max_body_bytes
    asyncio.run(
        listen(
            create_app(agent, tokens),
            host,
            port,
            "Serving at {0}, with {0}/docs",
            ws_max_size=limit,
        )
    )


def web(choice: Choice, host: str, port: int) -> None:
    require_extra("web", "fair web", "gradio", "sqlalchemy")
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from fairlib.apps.guard import tokens_for

    tokens = tokens_for(host)
    from fairlib.apps.web.page import create_page

    asyncio.run(listen(create_page(choice, tokens), host, port, "Open {}"))
