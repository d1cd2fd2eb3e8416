"""`fair serve`, `fair proxy` and `fair web`."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from fairlib.agents.model_choice import trusted_model
from fairlib.apps.choice import Choice
from fairlib.apps.presets import build_agent
from fairlib.core.config import current_settings
from fairlib.core.errors import require_extra
from fairlib.core.listening import listen

_API = ("fastapi", "uvicorn", "sqlalchemy", "python_multipart", "ag_ui", "prometheus_client")


def serve(choice: Choice, host: str, port: int, origins: Sequence[str] = ()) -> None:
    require_extra("api", "fair serve", *_API)
    from fairlib.apps.api.app import create_app
    from fairlib.apps.guard import tokens_for

    tokens = tokens_for(host)
    agent = build_agent(choice, stored=True)
    limit = agent.config.server.max_body_bytes
    asyncio.run(
        listen(
            create_app(agent, tokens, origins=origins),
            host,
            port,
            "Serving at {0}, with {0}/docs",
            ws_max_size=limit,
        )
    )


def proxy(
    name: str | None, base_url: str | None, read_only: list[str], host: str, port: int
) -> None:
    require_extra("api", "fair proxy", "fastapi", "uvicorn", "sqlalchemy", "prometheus_client")
    from fairlib.apps.guard import tokens_for
    from fairlib.apps.proxy.app import create_proxy

    tokens = tokens_for(host)
    model = trusted_model(name, current_settings(), base_url=base_url)
    app = create_proxy(model, read_only, tokens)
    asyncio.run(listen(app, host, port, "OpenAI's clients: {0}/v1  Anthropic's clients: {0}"))


def web(choice: Choice, host: str, port: int) -> None:
    require_extra("web", "fair web", *_API, "jinja2", "latex2mathml", "mdit_py_plugins")
    from fairlib.apps.guard import tokens_for
    from fairlib.apps.web.page import create_page

    page = create_page(choice, tokens_for(host))
    asyncio.run(listen(page, host, port, "Open {}", ws_max_size=page.limits.max_body_bytes))
