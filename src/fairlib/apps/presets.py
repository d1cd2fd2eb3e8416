"""The modules that a user can pick by name, and the agent that a choice makes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import fairlib
from fairlib.agents.agent import Agent
from fairlib.apps.choice import Choice, Preset
from fairlib.apps.imports import load_agent
from fairlib.apps.stores import named_store, open_store
from fairlib.apps.terminal import note
from fairlib.core.config import Config, current_settings
from fairlib.core.errors import ConfigurationError, InputError, MissingExtraError, suggestion
from fairlib.core.interfaces.callbacks import Approver, Asker
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.interfaces.module import Module
from fairlib.storage.memory import InMemoryStore

ENTRY_POINTS = "fairlib.modules"


class _Tools(Module):
    def __init__(self, name: str, *tools: Any) -> None:
        self.name = name
        self._tools = tools

    def tools(self) -> Sequence[Any]:
        return self._tools


@dataclass(frozen=True)
class Offer:
    about: str
    make: Callable[[Choice, Config], Sequence[Module]]


def _files(choice: Choice, config: Config) -> list[Module]:
    theirs = (root := choice.project or Path()) / "fair.yaml"
    if theirs.exists() and not (config.source and theirs.samefile(config.source)):
        note(f"{theirs} is not used: settings come from the working folder.")
    return [fairlib.ToolsModule(root, auto_approve=choice.auto_approve), fairlib.ProjectModule()]


def _retrieval(choice: Choice, config: Config) -> list[Module]:
    from fairlib.apps.documents import documents_in  # slow to import

    return [fairlib.RetrievalModule(documents_in(choice.docs, config, choice.index))]


def _web(choice: Choice, config: Config) -> list[Module]:
    return [_Tools("web", fairlib.WebSearcherTool(), fairlib.FetchPageTool())]


_BUILT_IN = {
    "safety": Offer("Check input, and mask keys", lambda *_: [fairlib.SafetyModule()]),
    "calculator": Offer(
        "Exact arithmetic", lambda *_: [_Tools("calculator", fairlib.SafeCalculatorTool())]
    ),
    "tools": Offer("Read and edit this project's files", _files),
    "shell": Offer(
        "Run commands in a sandbox",
        lambda choice, _: [fairlib.SandboxModule(choice.project), fairlib.JobModule()],
    ),
    "retrieval": Offer("Answer from your documents, with citations", _retrieval),
    "web": Offer("Search and read the web", _web),
    "charts": Offer("Draw charts", lambda *_: [_Tools("charts", fairlib.GraphingTool())]),
    "mcp": Offer("Use the MCP servers of the settings", lambda *_: [fairlib.MCPModule()]),
    "skills": Offer(
        "Follow skills from Markdown files", lambda c, _: [fairlib.SkillModule(c.skills)]
    ),
    "memory": Offer("Remember what you say", lambda *_: [fairlib.MemoryModule()]),
    "planning": Offer("Plan complex tasks", lambda *_: [fairlib.PlanningModule()]),
    "children": Offer("Start helpers", lambda *_: [fairlib.ChildAgentModule()]),
    "reflection": Offer("Judge answers, and learn", lambda *_: [fairlib.ReflectionModule()]),
    "compression": Offer("Summarise long conversations", lambda *_: [fairlib.CompressionModule()]),
}
PRESETS = {
    Preset.CHAT: ["calculator", "compression"],
    Preset.CODING: ["tools", "shell", "skills", "compression"],
    Preset.RESEARCH: ["retrieval", "web", "charts", "calculator", "compression"],
    Preset.EVERYTHING: [name for name in _BUILT_IN if name not in ("safety", "mcp")],
}


@functools.cache
def offers() -> dict[str, Offer]:
    """Ours, and those that installed packages name under the entry point group."""

    def offer(point: Any) -> Offer:
        return Offer(f"From {point.module}", lambda *_: [point.load()()])

    theirs = [point for point in entry_points(group=ENTRY_POINTS) if point.name not in _BUILT_IN]
    return {**_BUILT_IN, **{point.name: offer(point) for point in theirs}}


def in_preset(preset: Preset, config: Config) -> list[str]:
    has_skills = Path(config.rag_system.paths.skills_dir).is_dir()
    return [name for name in PRESETS[preset] if has_skills or name != "skills"]


def _named(choice: Choice) -> list[str]:
    names = (choice.modules or "").lower().replace(",", " ").split()
    for name in names:
        if name not in _BUILT_IN and name not in offers():
            raise ConfigurationError(f"There is no module {name!r}. {suggestion(name, offers())}")
    return names


def module_names(choice: Choice, config: Config) -> list[str]:
    """A preset, those named, and those that other options and the settings call for."""
    names = [*(in_preset(choice.preset, config) if choice.preset else ()), *_named(choice)]
    if choice.modules is None and not (choice.preset or choice.agent):
        names = ["compression"] if choice.project or choice.docs else in_preset(Preset.CHAT, config)
    names += ["tools", "shell"] if choice.project and "tools" not in names else []
    implied = {"retrieval": choice.docs, "memory": choice.remember, "skills": choice.skills}
    if not choice.agent:
        implied |= {
            "mcp": bool(config.mcp_servers()),
            "safety": bool(config.security.model_fields_set),
        }
    names += [name for name, wanted in implied.items() if wanted]
    return [name for name in dict.fromkeys([*_BUILT_IN, *names]) if name in names]


def _modules(choice: Choice, config: Config) -> list[Module]:
    names, made = module_names(choice, config), list[Module]()
    if choice.auto_approve and "tools" not in names:
        raise InputError("--auto-approve is for a project: give --project too.")
    if choice.index and "retrieval" not in names:
        raise InputError("--index is for documents: give --docs too.")
    for name in names:
        try:
            made += (_BUILT_IN.get(name) or offers()[name]).make(choice, config)
        except MissingExtraError as error:
            if not choice.preset or name in _named(choice):
                raise
            note(f"The module {name} is left out. {error}")
    return made


def build_agent(
    choice: Choice,
    *,
    approver: Approver | None = None,
    asker: Asker | None = None,
    stored: bool = False,
    model: AbstractChatModel | None = None,
) -> Agent:
    """Without `approver`, a call that needs approval pauses. `stored` keeps sessions on disk."""
    if choice.agent:
        if choice.model or choice.base_url:
            raise InputError("--agent has a model of its own: leave --model and --base-url out.")
        agent = load_agent(choice.agent)
        agent.approver = agent.approver or approver
        for module in _modules(choice, agent.config):
            agent.register_module(module)
        names = {module.name for module in agent.modules}
        if "project" not in names and any(
            isinstance(m, fairlib.ToolsModule) for m in agent.modules
        ):
            agent.register_module(fairlib.ProjectModule(names=()))  # for /rewind; it adds no text
    else:
        modules = _modules(choice, config := current_settings())
        works_on_files = any(module.name == "tools" for module in modules)
        agent = Agent(
            model or choice.model,
            base_url=choice.base_url,
            modules=modules,
            approver=approver,
            asker=asker if works_on_files else None,
            config=config,
        )
    if choice.store:
        agent.use_store(open_store(choice.store))
    elif stored:
        keep_on_disk(agent)
    return agent


def keep_on_disk(agent: Agent) -> None:
    """Give it the store of `FAIR_STORE`, or the usual one if it has none of its own."""
    if named_store(None) or isinstance(agent.store, InMemoryStore):
        agent.use_store(open_store(None))
