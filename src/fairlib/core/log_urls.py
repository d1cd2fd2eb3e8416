"""Keeps keys in URLs out of the logs of the libraries that make our requests."""

from __future__ import annotations

import logging
import re
from urllib.parse import urlsplit

_LOGGERS = ("httpx2", "mcp.client.sse", "mcp.client.streamable_http")
_URL = re.compile(r"(?P<scheme>https?://)(?:[^/\s]*@)?(?P<host>\[.*?\]|[^/:?\s]+)\S*", re.I)
_hosts: set[str | None] = set()


def keep_out_of_logs(url: str) -> None:
    """From now on they show this URL's host alone. A key can be in any other part."""
    _hosts.add(urlsplit(url).hostname)
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_shorten)


def _shorten(record: logging.LogRecord) -> bool:
    def shortened(url: re.Match[str]) -> str:
        is_ours = url["host"].lower().strip("[]") in _hosts
        return f"{url['scheme']}{url['host']}/***" if is_ours else url[0]

    record.msg, record.args = _URL.sub(shortened, record.getMessage()), None
    return True
