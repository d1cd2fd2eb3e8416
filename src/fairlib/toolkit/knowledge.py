"""Lets a model search documents."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel, Field

from fairlib.core.context import Context
from fairlib.core.errors import ConfigurationError
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import GroundingAppliedEvent
from fairlib.core.grounding import GroundedContext, GroundedSource
from fairlib.core.interfaces.memory import AbstractRetriever
from fairlib.core.interfaces.tools import AbstractTool, TextResult
from fairlib.core.sync import call_off_loop
from fairlib.core.types import SideEffect
from fairlib.retrieval.folder import FolderRetriever
from fairlib.retrieval.numbering import GroundedContextBuilder, Numbering
from fairlib.retrieval.stores.base import checked_count

NOTHING_FOUND = "No passage matches. Say that the documents do not hold the answer."


class RAGQueryInput(BaseModel):
    query: str = Field(description="What to look for.")


class RAGQueryTool(AbstractTool):
    """A tool that searches documents, and numbers the passages so that the model can cite them.

    In an `Agent`, each session has its own numbering.
    """

    name = "search_knowledge_base"
    description = "Search the user's documents. It gives numbered passages to cite."
    input_schema = RAGQueryInput
    output_schema = TextResult
    side_effect = SideEffect.READ_ONLY

    def __init__(
        self,
        retriever: AbstractRetriever,
        top_k: int = 2,
        *,
        grounder: GroundedContextBuilder | None = None,
        event_bus: AgentEventBus | None = None,
    ) -> None:
        if not callable(getattr(retriever, "retrieve", None)):
            raise ConfigurationError("Give a KnowledgeBase, or SimpleRetriever(store).")
        if not isinstance(grounder, GroundedContextBuilder | None):
            raise ConfigurationError("grounder must be a GroundedContextBuilder.")
        self.retriever = retriever
        self.top_k = checked_count(top_k)
        self.grounder = grounder or GroundedContextBuilder()
        self.event_bus = event_bus
        self._numbering = Numbering()

    @property
    def grounded_context(self) -> GroundedContext | None:
        """The passages that it has shown outside an `Agent`, for `CitationVerifier`."""
        sources = self._numbering.sources
        return self.grounder.context_of(sources) if sources else None

    def reset_grounding(self) -> None:
        """Forget the passages that it has shown, and number from 1 again."""
        self._numbering = Numbering()

    def bind(self, tool_input: RAGQueryInput, context: Context[Any]) -> Callable[[], Any]:
        if type(self).acall is not RAGQueryTool.acall:
            return super().bind(tool_input, context)
        return functools.partial(self._answer, tool_input.query, context)

    async def acall(self, tool_input: RAGQueryInput) -> TextResult:
        return await self._answer(tool_input.query, Context())

    async def _answer(self, query: str, ctx: Context[Any]) -> TextResult:
        sources = await self.search(query, ctx)
        text = self.grounder.context_of(sources).prompt_block if sources else NOTHING_FOUND
        return TextResult(result=text)

    async def search(self, query: str, ctx: Context[Any]) -> Sequence[GroundedSource]:
        """Find the passages for a query, and number them."""
        retriever = self.retriever
        retriever = (
            retriever.for_user(ctx.user) if isinstance(retriever, FolderRetriever) else retriever
        )
        retrieve = getattr(retriever, "aretrieve", retriever.retrieve)
        found = await call_off_loop(retrieve, query, self.top_k)
        numbering = Numbering.of(ctx) if ctx.in_shared_agent else self._numbering
        sources = await numbering.number(found, self.grounder)
        about: dict[str, Any] = {
            "source_count": len(sources),
            "markers": tuple(s.marker for s in sources),
        }
        if self.event_bus:
            self.event_bus.emit(GroundingAppliedEvent(**about))
        else:
            ctx.emit(GroundingAppliedEvent, **about)
        return sources
