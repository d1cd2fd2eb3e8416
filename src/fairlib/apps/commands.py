"""A person's conversation in any interface, and the slash commands that steer it."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from fairlib.agents.agent import Agent
from fairlib.apps import coding_commands
from fairlib.apps.chat_list import ChatList
from fairlib.apps.chats import chat_id, latest_version
from fairlib.apps.choice import Choice
from fairlib.apps.mentions import mention_of, workspace_of
from fairlib.apps.open_chat import OpenChat
from fairlib.apps.path_completion import PathCompleter
from fairlib.apps.reply import Reply
from fairlib.core.errors import InputError, suggestion
from fairlib.core.message import Message
from fairlib.core.prompts.slots import AGENT_PROMPTS
from fairlib.core.sync import call_off_loop
from fairlib.memory.skills import COMMAND
from fairlib.modules.mcp import MCPModule
from fairlib.modules.skills import SkillModule

Command = Callable[[str], Awaitable[Reply]]
_SESSIONS_LISTED, _PATHS_OFFERED = 20, 30


@dataclass
class Conversation(OpenChat):
    """An open chat with its commands. An interface gives each typed line to `handle`."""

    replaced: list[Agent] = field(default_factory=list)
    _paths: PathCompleter | None = field(default=None, init=False)

    def _skill_commands(self) -> dict[str, str]:
        skills = self.module(SkillModule)
        return {s.command: s.description for s in skills.library.skills.values()} if skills else {}

    def _agent_commands(self) -> dict[str, str]:
        """Those that go to the agent as a message: skills, and the prompts of MCP servers."""
        prompts = mcp.registry.prompts if (mcp := self.module(MCPModule)) else {}
        return {name: prompt.about for name, prompt in prompts.items()} | self._skill_commands()

    def commands(self) -> dict[str, Command]:
        def bound(command: Any, *before: Any, after: tuple[Any, ...] = ()) -> Command:
            async def run(words: str) -> Reply:
                said = await call_off_loop(command, *before, words, *after)
                return said if isinstance(said, Reply) else Reply(str(said))

            run.__doc__ = command.__doc__
            return run

        of_modules = (item for module in self.agent.modules for item in module.commands().items())
        return {
            **{name: bound(command, after=(self.session,)) for name, command in of_modules},
            **{name: bound(getattr(self, f"_{name}")) for name in _BUILT_IN},
            **{command.__name__: bound(command, self) for command in coding_commands.COMMANDS},
        }

    def descriptions(self) -> dict[str, str]:
        """One line for each command, by its name without the slash."""
        own = {n: (inspect.getdoc(c) or "").partition("\n")[0] for n, c in self.commands().items()}
        return self._agent_commands() | own

    def completions(self, word: str) -> list[str]:
        """What a word that begins with `/` or `@` could become. For `@` it reads the disk."""
        if word.startswith("@"):
            if not self._paths and (workspace := workspace_of(self.agent, self.session.user)):
                self._paths = PathCompleter(workspace.project)
            paths = (
                self._paths.complete(word[1:].lstrip('"'), _PATHS_OFFERED) if self._paths else []
            )
            return list(map(mention_of, paths))
        names = (f"/{name}" for name in (*self.descriptions(), "exit"))
        return sorted(name for name in names if name.startswith(word.lower()))

    async def handle(self, line: str) -> Reply:
        """Run a slash command, or else make the message for the agent. It does not send it."""
        if (found := COMMAND.match(line)) is None:
            return await self.message(line)
        name, commands = found[1].lower(), self.commands()
        is_of_module = any(name in module.commands() for module in self.agent.modules)
        if is_of_module or (self.module(MCPModule) and (name == "help" or name not in commands)):
            await self.agent.atool_registry()  # which starts the modules, and connects to servers
        if name in commands:
            return await commands[name](line[found.end() :].strip())
        if name in self._skill_commands():
            return await self.message(line)
        if name in self._agent_commands():  # the rest of the line is the prompt's arguments
            return Reply(message=Message("user", line))
        raise InputError(f"There is no command /{name}. {suggestion(name, self.descriptions())}")

    async def choose(self, choice: Choice) -> None:
        """Go on with another model or other modules."""
        agent: Agent = await call_off_loop(self.agent_for, choice)
        if agent is not self.agent:
            self.replaced.append(self.agent)
            agent.mode = self.agent.mode
            if agent.store is not self.agent.store:
                agent.use_store(self.agent.store)
        self.choice, self.agent = choice, agent
        self.open(self.session.id)

    async def aclose(self, keep: Agent | None = None) -> None:
        """Close its agents, but for `keep`, which another conversation uses."""
        if self._paths:
            self._paths.close()
        async with contextlib.AsyncExitStack() as closing:
            for agent in (*self.replaced, self.agent):
                if agent is not keep:
                    closing.push_async_callback(agent.aclose)

    async def _help(self, words: str) -> str:
        """List the commands."""
        return help_lines(self.descriptions())

    async def _tools(self, words: str) -> str:
        """List the agent's tools."""
        return tool_lines(await self.agent.atool_registry()) or "There are no tools."

    async def _mode(self, words: str) -> str:
        """Show or set what needs approval: interactive, task or continuous."""
        if words and self.shared:
            raise InputError("Others use this agent too: set its mode where it is started.")
        self.agent.mode = words.lower() or self.agent.mode
        return f"The mode is {self.agent.mode}."

    async def _verbose(self, words: str) -> str:
        """Show or hide thinking and the detail of tools."""
        self.verbose = not self.verbose
        return f"Detail is {'on' if self.verbose else 'off'}."

    async def _monitor(self, words: str) -> str:
        """Show or hide what the triggers do."""
        self.monitor = not self.monitor
        none = "" if self.agent.config.triggers else " The settings have no triggers."
        return f"The monitor is {'on' if self.monitor else 'off'}.{none}"

    async def _prompts(self, words: str) -> str:
        """List the prompts that settings can override, or show one."""
        config, model = self.agent.config, self.agent.model.describe_config().model_name
        texts = {slot: config.prompt(slot, model) for slot in AGENT_PROMPTS}
        for module in self.agent.modules:
            texts |= {
                f"{module.name}.{s}": config.module_prompt(module, s, model) for s in module.prompts
            }
        if words and words not in texts:
            raise InputError(f"There is no prompt {words!r}. {suggestion(words, texts)}")
        return texts[words] if words else ", ".join(texts)

    async def _model(self, words: str) -> str:
        """Show the model, or change to provider:name."""
        if words:
            same_server = words.partition(":")[0] == (self.choice.model or "").partition(":")[0]
            await self.choose(
                replace(
                    self.choice, model=words, base_url=self.choice.base_url if same_server else None
                )
            )
        return f"The model is {model_name(self.agent)}."

    async def _memory(self, words: str) -> str:
        """List what is remembered, search it, or forget ID."""
        # These bring in retrieval, which is slow to import.
        from fairlib.apps.remembered import Remembered, nothing_for
        from fairlib.memory.lessons import LessonStore
        from fairlib.modules.memory import MemoryModule
        from fairlib.modules.reflection import ReflectionModule

        facts = self.required(MemoryModule, "memory").store
        reflection = self.module(ReflectionModule)
        lessons = reflection.store if reflection else LessonStore(facts.stores.place)
        kept = Remembered(facts, lessons, self.session.user)
        action, _, ids = words.partition(" ")
        if action != "forget":
            query = words or None
            return "\n".join(await call_off_loop(kept.lines, query)) or nothing_for(query)
        if not ids.split():
            raise InputError("Write /memory forget ID.")
        await call_off_loop(kept.forget, ids.split())
        return "Forgotten."

    async def _skill(self, words: str) -> str:
        """List the skills, or show one."""
        library = self.required(SkillModule, "skills").library
        await call_off_loop(library.refresh)
        if words and words.lower() not in library.skills:
            raise InputError(f"There is no skill {words!r}. {suggestion(words, library.skills)}")
        lines = [f"/{name}  {about}" for name, about in self._skill_commands().items()]
        lines += [f"Left out {path}: {reason}" for path, reason in library.problems.items()]
        return (
            library.skills[words.lower()].body if words else "\n".join(lines) or "There are none."
        )

    async def _sessions(self, words: str) -> str:
        """List earlier conversations, or reopen the one whose id begins so."""
        if not words:
            found = await ChatList(self.agent.store).find(self.session.user, "", _SESSIONS_LISTED)
            lines = (
                f"{e.session_id}  {e.updated.astimezone():%Y-%m-%d %H:%M}  {e.title} ({e.status})"
                for e in found
            )
            return "\n".join(lines) or "There are none."
        ids = [info.id for info in await self.agent.asessions(self.session.user)]
        fitting = {chat_id(id) for id in ([words] if words in ids else ids) if id.startswith(words)}
        if len(fitting) != 1:
            raise InputError(f"{len(fitting)} sessions begin with {words!r}: see /sessions.")
        self.session = await latest_version(self.agent, self.session.user, id := fitting.pop())
        return f"Reopened {id}."

    async def _clear(self, words: str) -> str:
        """Start a new conversation."""
        plans = await self.session.ain_plan_mode()
        self.open(None)
        if plans:
            await self.session.aset_plan_mode(True)
        return f"This is a new conversation{', still in plan mode' if plans else ''}."


def help_lines(descriptions: dict[str, str]) -> str:
    return "\n".join(f"/{name:<9} {text}" for name, text in descriptions.items())


_BUILT_IN = (
    "help",
    "tools",
    "mode",
    "verbose",
    "monitor",
    "prompts",
    "model",
    "memory",
    "skill",
    "sessions",
    "clear",
)


def model_name(agent: Agent) -> str:
    return agent.model.describe_config().full_name


def tool_lines(registry: Any) -> str:
    return "\n".join(
        f"{name} ({tool.side_effect}): {' '.join(tool.description.split())[:120]}"
        for name, tool in registry.get_all_tools().items()
    )
