"""Finds where an agent keeps its users' uploads."""

from __future__ import annotations

from fairlib.agents.agent import Agent
from fairlib.core.errors import InputError
from fairlib.retrieval.folder import FolderRetriever
from fairlib.retrieval.uploads import Uploads


def takes_uploads(agent: Agent) -> FolderRetriever | None:
    retrievers = (getattr(module, "retriever", None) for module in agent.modules)
    return next((found for found in retrievers if isinstance(found, FolderRetriever)), None)


def uploads_of(agent: Agent) -> Uploads:
    if (retriever := takes_uploads(agent)) is None:
        raise InputError("This agent takes no uploads: start it with --modules retrieval.")
    return retriever.uploads
