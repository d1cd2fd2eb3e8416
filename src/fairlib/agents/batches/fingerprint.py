"""What an agent's results depend on, so that a saved one is reused only for the same work."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from fairlib.agents.batches.code_digest import CodeDigest, digest
from fairlib.agents.handoffs import reachable
from fairlib.agents.runner import Runner
from fairlib.agents.session import Session
from fairlib.core.config import Config
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.interfaces.module import Module
from fairlib.core.interfaces.tools import AbstractTool, AbstractToolRegistry
from fairlib.core.prompts import PromptBuilder
from fairlib.core.secret_files import STATE
from fairlib.core.sync import call_off_loop
from fairlib.memory.skills import SkillLibrary
from fairlib.retrieval.folder import FolderRetriever
from fairlib.retrieval.ingesting import under
from fairlib.retrieval.knowledge import KnowledgeBase
from fairlib.retrieval.retrievers import SimpleRetriever
from fairlib.retrieval.stores.base import DocumentStore
from fairlib.toolkit.calculator import SafeCalculatorTool
from fairlib.workspace.workspace import Workspace

if TYPE_CHECKING:
    from fairlib.agents.agent import Agent

# Left out of the fingerprint: they do not affect the answer, and people change them to retry.
_INCIDENTAL_SETTINGS: dict[str, Any] = {
    **dict.fromkeys(("api_keys", "llm", "limits", "streaming", "server", "triggers"), True),
    **dict.fromkeys(("default_model", "models", "openai_base_url", "ollama_host"), True),
    "tool_dispatch": {"timeout"},
}
_ADDRESSES = ("base_url", "endpoints", "manager_ip")
# Our modules whose every input is in the fingerprint, with their tools.
_COVERED_MODULES = {
    "compression": ["read_result"],
    "persistence": [],
    "resilience": [],
    "retrieval": ["search_knowledge_base"],
    "safety": [],
    "skills": ["load_skill"],
    "tools": [],
}
_SHAPING_HOOKS = (
    *("around_run", "on_input", "instructions", "compact", "next_calls", "on_context"),
    *("on_output", "review", "hooks", "text_filter", "wrap_model"),
)
_NOT_THE_PROJECT = frozenset({".git", STATE, "__pycache__", "node_modules", ".venv"})


@dataclass(frozen=True)
class Fingerprint:
    """`agent` covers the model, instructions, settings, code, documents and skills.

    `project` is apart, since a run may change those files itself, and `address` since a job may go
    on at another server. `covered_tools` is None if the agent has inputs that cannot be seen.
    """

    agent: str
    project: str
    address: str
    covered_tools: frozenset[str] | None

    def covers(self, tools_called: Iterable[str]) -> bool:
        """Whether a run with these calls depended on nothing else, such as a tool's database."""
        return self.covered_tools is not None and self.covered_tools.issuperset(tools_called)

    @property
    def reads_unasked(self) -> bool:
        """Whether even a run without calls may have been given documents, skills or other data."""
        readers = (*_COVERED_MODULES["retrieval"], *_COVERED_MODULES["skills"])
        return self.covered_tools is None or not self.covered_tools.isdisjoint(readers)


async def fingerprint_of(
    agent: Agent,
    *more: Any,
    deps: Any = None,
    own_files: Sequence[Path] = (),
    scratch: Path | None = None,
) -> Fingerprint:
    """`more` is other code that the work depends on. `own_files` are no part of a project.

    `scratch` is a project that is made anew for each run, so its place says nothing.
    """
    for each in reachable(agent):
        await each._build_spec()  # modules read their documents and list their tools at the start

    def take() -> Fingerprint:
        walk = _AgentDigest(scratch)
        whole = digest(walk.of(agent), walk.of(more), walk.of(deps, data=True))
        ignored = tuple(str(path.resolve()) for path in (*agent.store.files, *own_files))
        project = [_files_under(root, ignored) for root in sorted(walk.projects)]
        covered = _covered_tools(agent) if deps is None else None
        return Fingerprint(whole, digest(project), digest(walk.addresses), covered)

    made: Fingerprint = await call_off_loop(take)
    return made


class _AgentDigest(CodeDigest):
    def __init__(self, scratch: Path | None) -> None:
        super().__init__()
        self.scratch = scratch
        self.projects: set[Path] = set()
        self.addresses: list[Any] = []

    def parts(self, value: Any, data: bool, changing: Collection[str]) -> Any:
        match value:
            case Runner() if not isinstance(value, Session):
                value = cast("Agent", value)
                code = (value.model, value.instructions, value.validator, *value._hooks)
                rules = (value.options, value.context_window, value.persona, value.mode)
                parts = (value.tools, value.modules, value.config, value._planner_factory)
                others = [
                    (name, to.description, self.of(to)) for name, to in value.handoffs.items()
                ]
                return self.of(code), self.of(rules, data=True), self.of(parts), *others
            case Config():
                return self.of(value.model_dump(exclude=_INCIDENTAL_SETTINGS), data=True)
            case AbstractChatModel():
                described = value.describe_config()
                settings = dict(described.adapter_kwargs)
                self.addresses += [settings.pop(name, None) for name in _ADDRESSES]
                return described.full_name, self.of(settings, data=True), self.of(type(value))
            case AbstractToolRegistry():
                return self.of(dict(value.get_all_tools()), data=True)
            case AbstractTool():
                code = (vars(value).get("function"), getattr(value, "input_schema", None))
                spec = self.of(vars(value.tool_spec), data=True)
                return spec, self.of(code), super().parts(value, False, changing)
            case Module():
                held = [v for v in vars(value).values() if isinstance(v, _READ_BY_MODULES)]
                return self.of(tuple(held)), super().parts(value, False, changing)
            case PromptBuilder():
                return self.of(vars(value), data=True)
            case Workspace() if value.project.root == self.scratch:
                return None
            case Workspace():
                self.projects.add(value.project.root)
                return value.project.root
            case SkillLibrary():
                value.refresh()
                files = (
                    (skill.path, *(skill.path.parent / name for name in skill.files))
                    for skill in value.skills.values()
                )
                return [[(path.name, self._file(str(path))) for path in some] for some in files]
            case FolderRetriever(path=Path() as root):
                known = sorted(value.knowledge._index.files().items())
                return [(name, content) for name, (_, content) in known if under(root, name)]
            case FolderRetriever():
                return self.of(value.knowledge)
            case KnowledgeBase():
                return sorted(value._index.passage_ids()), self.of(value._reranker)
            case SimpleRetriever(vector_store=DocumentStore() as store):
                return sorted(digest(d.page_content, d.metadata) for d in store.get().values())
        return super().parts(value, data, changing)


_READ_BY_MODULES = (Workspace, SkillLibrary, FolderRetriever)


def _covered_tools(agent: Agent) -> frozenset[str] | None:
    has_our_planner = type(agent._planner).__module__.startswith("fairlib.")
    has_code = callable(agent.instructions) or agent.validator or agent._hooks
    if has_code or agent.handoffs or not has_our_planner:
        return None
    tools = agent.tools.get_all_tools()
    names = {name for name, tool in tools.items() if type(tool) is SafeCalculatorTool}
    for module in agent.modules:
        kind, documents = type(module), getattr(module, "retriever", None)
        readable = isinstance(documents, FolderRetriever | KnowledgeBase | None)
        if kind.__module__.startswith("fairlib.") and module.name in _COVERED_MODULES and readable:
            names.update(_COVERED_MODULES[module.name])
        elif any(getattr(kind, hook) is not getattr(Module, hook) for hook in _SHAPING_HOOKS):
            return None
    return frozenset(names)


def _files_under(root: Path, ignored: tuple[str, ...]) -> str:
    found = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in _NOT_THE_PROJECT]
        for path in (Path(folder, name) for name in names):
            if not str(path).startswith(ignored):  # with a database's companion files
                with contextlib.suppress(OSError):
                    status = path.stat()
                    # An empty file is the same at any time, as one that takes our output is.
                    found.append((str(path), status.st_size, status.st_size and status.st_ctime_ns))
    return digest(sorted(found))
