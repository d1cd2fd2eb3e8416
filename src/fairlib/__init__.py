"""LLM agents with your own tools, on any model. Names load on first use."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from fairlib import tools as tools
    from fairlib.agents.agent import Agent as Agent
    from fairlib.agents.checkpoints import AgentCheckpoint as AgentCheckpoint
    from fairlib.agents.communicator import InMemoryCommunicator as InMemoryCommunicator
    from fairlib.agents.loading import (
        load_agent as load_agent,
        load_multi_agent as load_multi_agent,
    )
    from fairlib.agents.persona import Persona as Persona
    from fairlib.agents.saving import (
        save_agent_config as save_agent_config,
        save_multi_agent_config as save_multi_agent_config,
    )
    from fairlib.agents.session import Session as Session
    from fairlib.agents.simple_agent import SimpleAgent as SimpleAgent
    from fairlib.agents.tracing import AgentRunTrace as AgentRunTrace
    from fairlib.agents.workers import (
        WorkerAgentTool as WorkerAgentTool,
        build_worker_manager as build_worker_manager,
    )
    from fairlib.apps.api.app import create_app as create_app
    from fairlib.core.access import Scope as Scope, Touch as Touch
    from fairlib.core.base_agent import BaseAgent as BaseAgent
    from fairlib.core.config import (
        Config as Config,
        configure_settings as configure_settings,
        load_settings as load_settings,
        settings as settings,
        trust_settings as trust_settings,
    )
    from fairlib.core.context import Context as Context
    from fairlib.core.errors import (
        ApprovalRequired as ApprovalRequired,
        BudgetExceededError as BudgetExceededError,
        ConfigurationError as ConfigurationError,
        DegradedResponse as DegradedResponse,
        DuplicateJobError as DuplicateJobError,
        EgressDeniedError as EgressDeniedError,
        FairlibError as FairlibError,
        HookVetoError as HookVetoError,
        InputError as InputError,
        LeaseLostError as LeaseLostError,
        LoopGuardError as LoopGuardError,
        MCPError as MCPError,
        MaxStepsExceeded as MaxStepsExceeded,
        MissingExtraError as MissingExtraError,
        PlannerParseError as PlannerParseError,
        RunCancelledError as RunCancelledError,
        SandboxError as SandboxError,
        SessionConflictError as SessionConflictError,
        SessionNotFoundError as SessionNotFoundError,
        StoreError as StoreError,
        ToolError as ToolError,
        ToolInputValidationError as ToolInputValidationError,
        ToolNotFoundError as ToolNotFoundError,
        ValidatorRejectedError as ValidatorRejectedError,
    )
    from fairlib.core.event_bus import AgentEventBus as AgentEventBus
    from fairlib.core.events import (
        AgentEvent as AgentEvent,
        AgentStepEvent as AgentStepEvent,
        ApprovalRequestedEvent as ApprovalRequestedEvent,
        AuthorizationEvent as AuthorizationEvent,
        BudgetEvent as BudgetEvent,
        CitationVerificationEvent as CitationVerificationEvent,
        GroundingAppliedEvent as GroundingAppliedEvent,
        JobEvent as JobEvent,
        LifecycleHookEvent as LifecycleHookEvent,
        LoopGuardTrippedEvent as LoopGuardTrippedEvent,
        MemorySummarizedEvent as MemorySummarizedEvent,
        ModelFailoverEvent as ModelFailoverEvent,
        ModelInvocationEvent as ModelInvocationEvent,
        ModelReasoningEvent as ModelReasoningEvent,
        ModelRetryEvent as ModelRetryEvent,
        ModelStreamChunkEvent as ModelStreamChunkEvent,
        ModelStreamEndEvent as ModelStreamEndEvent,
        ModelStreamResetEvent as ModelStreamResetEvent,
        ModelStreamStartEvent as ModelStreamStartEvent,
        PlanEvent as PlanEvent,
        PlanStep as PlanStep,
        PlannerParseErrorEvent as PlannerParseErrorEvent,
        ReflectionEvent as ReflectionEvent,
        RunFailedEvent as RunFailedEvent,
        RunFinishedEvent as RunFinishedEvent,
        RunStartedEvent as RunStartedEvent,
        SecurityEvent as SecurityEvent,
        SkillProposedEvent as SkillProposedEvent,
        ToolCallPostEvent as ToolCallPostEvent,
        ToolCallPreEvent as ToolCallPreEvent,
        WorkEvent as WorkEvent,
    )
    from fairlib.core.grounding import (
        CitationCheck as CitationCheck,
        CitationCheckStatus as CitationCheckStatus,
        CitationReport as CitationReport,
        GroundedContext as GroundedContext,
        GroundedSource as GroundedSource,
        SourceLookupResult as SourceLookupResult,
        SourceLookupStatus as SourceLookupStatus,
        Support as Support,
    )
    from fairlib.core.hooks import (
        CallableLifecycleHooks as CallableLifecycleHooks,
        HookResult as HookResult,
        LifecycleHooks as LifecycleHooks,
        PostToolHookContext as PostToolHookContext,
        PreModelHookContext as PreModelHookContext,
        PreToolHookContext as PreToolHookContext,
    )
    from fairlib.core.interfaces.embedder import AbstractEmbedder as AbstractEmbedder
    from fairlib.core.interfaces.executor import AbstractToolExecutor as AbstractToolExecutor
    from fairlib.core.interfaces.llm import (
        AbstractChatModel as AbstractChatModel,
        ModelCapabilities as ModelCapabilities,
        ModelDescription as ModelDescription,
    )
    from fairlib.core.interfaces.memory import (
        AbstractMemory as AbstractMemory,
        AbstractRetriever as AbstractRetriever,
        AbstractVectorStore as AbstractVectorStore,
    )
    from fairlib.core.interfaces.module import Module as Module, TextFilter as TextFilter
    from fairlib.core.interfaces.perception import AbstractPerception as AbstractPerception
    from fairlib.core.interfaces.planner import (
        AbstractPlanner as AbstractPlanner,
        StepRequest as StepRequest,
    )
    from fairlib.core.interfaces.security import AbstractSecurityManager as AbstractSecurityManager
    from fairlib.core.interfaces.store import (
        AbstractStore as AbstractStore,
        SessionInfo as SessionInfo,
        SessionKey as SessionKey,
    )
    from fairlib.core.interfaces.tools import (
        AbstractTool as AbstractTool,
        AbstractToolRegistry as AbstractToolRegistry,
        StringInput as StringInput,
        TextResult as TextResult,
        ToolOutput as ToolOutput,
    )
    from fairlib.core.mcp_settings import MCPServerConfig as MCPServerConfig
    from fairlib.core.message import (
        Action as Action,
        DoneReason as DoneReason,
        FinalAnswer as FinalAnswer,
        Image as Image,
        Message as Message,
        Observation as Observation,
        Pdf as Pdf,
        Source as Source,
        Thought as Thought,
        ToolCallBatch as ToolCallBatch,
        Usage as Usage,
    )
    from fairlib.core.packs import ToolPack as ToolPack
    from fairlib.core.prices import CostRates as CostRates
    from fairlib.core.prompts import (
        AgentCapability as AgentCapability,
        Example as Example,
        FormatInstruction as FormatInstruction,
        History as History,
        PromptBuilder as PromptBuilder,
        RoleDefinition as RoleDefinition,
        ToolInstruction as ToolInstruction,
        WorkerInstruction as WorkerInstruction,
    )
    from fairlib.core.records import decode_record as decode_record, encode_record as encode_record
    from fairlib.core.types import (
        ApprovalRequest as ApprovalRequest,
        Document as Document,
        FinalGrade as FinalGrade,
        GradingCriterion as GradingCriterion,
        Result as Result,
        SideEffect as SideEffect,
        ToolCallResult as ToolCallResult,
        ToolSpec as ToolSpec,
        Verdict as Verdict,
    )
    from fairlib.durable.continuous import ContinuousRunner as ContinuousRunner
    from fairlib.durable.queue import (
        FileWorkQueue as FileWorkQueue,
        JobRecord as JobRecord,
        JobStatus as JobStatus,
    )
    from fairlib.durable.runner import CheckpointWorkRunner as CheckpointWorkRunner
    from fairlib.durable.sessions import (
        JsonSessionStore as JsonSessionStore,
    )
    from fairlib.durable.temporal import TemporalRuns as TemporalRuns
    from fairlib.durable.triggers import (
        FileTrigger as FileTrigger,
        TimerTrigger as TimerTrigger,
        Trigger as Trigger,
    )
    from fairlib.evaluation.cases import (
        EvalCase as EvalCase,
        ExpectedCall as ExpectedCall,
        load_cases as load_cases,
    )
    from fairlib.evaluation.report import (
        EvalOutcome as EvalOutcome,
        EvalReport as EvalReport,
        EvalSummary as EvalSummary,
    )
    from fairlib.evaluation.runner import aevaluate as aevaluate, evaluate as evaluate
    from fairlib.evaluation.scoring import EvalAttempt as EvalAttempt
    from fairlib.mcp.client import MCPClient as MCPClient
    from fairlib.mcp.server import MCPServer as MCPServer
    from fairlib.mcp.tools import (
        MCPToolAdapter as MCPToolAdapter,
        MCPToolRegistry as MCPToolRegistry,
        create_mcp_enhanced_registry as create_mcp_enhanced_registry,
    )
    from fairlib.memory.facts import Fact as Fact, FactStore as FactStore
    from fairlib.memory.summarizing import SummarizingMemory as SummarizingMemory
    from fairlib.memory.working import WorkingMemory as WorkingMemory
    from fairlib.models.anthropic import AnthropicAdapter as AnthropicAdapter
    from fairlib.models.budget import CostBudget as CostBudget
    from fairlib.models.gemini import GeminiAdapter as GeminiAdapter
    from fairlib.models.huggingface import HuggingFaceAdapter as HuggingFaceAdapter
    from fairlib.models.load_balancer import LoadBalancerAdapter as LoadBalancerAdapter
    from fairlib.models.manager import ModelManager as ModelManager
    from fairlib.models.ollama import OllamaAdapter as OllamaAdapter
    from fairlib.models.bedrock import BedrockAdapter as BedrockAdapter
    from fairlib.models.providers import (
        Provider as Provider,
        register_provider as register_provider,
    )
    from fairlib.models.vertex import (
        VertexClaudeAdapter as VertexClaudeAdapter,
        VertexGeminiAdapter as VertexGeminiAdapter,
    )
    from fairlib.models.openai import OpenAIAdapter as OpenAIAdapter
    from fairlib.models.openai_responses import OpenAIResponsesAdapter as OpenAIResponsesAdapter
    from fairlib.models.resilient import ResilientModel as ResilientModel
    from fairlib.models.selector import ModelSelector as ModelSelector
    from fairlib.planners.auto import AutoPlanner as AutoPlanner
    from fairlib.planners.native import NativePlanner as NativePlanner
    from fairlib.planners.react import (
        MultiActionReActPlanner as MultiActionReActPlanner,
        ReActPlanner as ReActPlanner,
        SimpleReActPlanner as SimpleReActPlanner,
    )
    from fairlib.planners.stream_filter import (
        KVFinalAnswerStreamFilter as KVFinalAnswerStreamFilter,
    )
    from fairlib.plugins.children import ChildAgentModule as ChildAgentModule
    from fairlib.plugins.compression import CompressionModule as CompressionModule
    from fairlib.plugins.files import ToolsModule as ToolsModule
    from fairlib.plugins.mcp import MCPModule as MCPModule
    from fairlib.plugins.memory import MemoryModule as MemoryModule
    from fairlib.plugins.persistence import PersistenceModule as PersistenceModule
    from fairlib.plugins.planning import PlanningModule as PlanningModule
    from fairlib.plugins.reflection import ReflectionModule as ReflectionModule
    from fairlib.plugins.resilience import ResilienceModule as ResilienceModule
    from fairlib.plugins.retrieval import RetrievalModule as RetrievalModule
    from fairlib.plugins.safety import SafetyModule as SafetyModule
    from fairlib.plugins.sandbox import JobModule as JobModule, SandboxModule as SandboxModule
    from fairlib.plugins.skills import SkillModule as SkillModule
    from fairlib.plugins.telemetry import instrument as instrument
    from fairlib.retrieval.citations import (
        AbstractSourceLookup as AbstractSourceLookup,
        CitationVerifier as CitationVerifier,
    )
    from fairlib.retrieval.documents import DocumentProcessor as DocumentProcessor
    from fairlib.retrieval.embedders import (
        FastEmbedder as FastEmbedder,
        OllamaEmbedder as OllamaEmbedder,
        OpenAIEmbedder as OpenAIEmbedder,
        SentenceTransformerEmbedder as SentenceTransformerEmbedder,
    )
    from fairlib.retrieval.extraction import aextract as aextract, extract as extract
    from fairlib.retrieval.ingesting import IngestReport as IngestReport
    from fairlib.retrieval.knowledge import KnowledgeBase as KnowledgeBase
    from fairlib.retrieval.numbering import GroundedContextBuilder as GroundedContextBuilder
    from fairlib.retrieval.perception import (
        EchoPreprocessor as EchoPreprocessor,
        TextParser as TextParser,
    )
    from fairlib.retrieval.retrievers import (
        CrossEncoderRerankingRetriever as CrossEncoderRerankingRetriever,
        SimpleRetriever as SimpleRetriever,
    )
    from fairlib.retrieval.stores.chroma import ChromaDBVectorStore as ChromaDBVectorStore
    from fairlib.retrieval.stores.faiss import FaissVectorStore as FaissVectorStore
    from fairlib.retrieval.stores.in_memory import InMemoryVectorStore as InMemoryVectorStore
    from fairlib.retrieval.stores.markdown import MarkdownStore as MarkdownStore
    from fairlib.retrieval.support import EntailmentModel as EntailmentModel
    from fairlib.security.manager import BasicSecurityManager as BasicSecurityManager
    from fairlib.security.process import (
        CommandResult as CommandResult,
        RunningCommand as RunningCommand,
    )
    from fairlib.security.sandbox import (
        Sandbox as Sandbox,
        ShellSandbox as ShellSandbox,
        SandboxView as SandboxView,
    )
    from fairlib.security.web import WebClient as WebClient
    from fairlib.storage.memory import InMemoryStore as InMemoryStore
    from fairlib.storage.sql import SqlStore as SqlStore
    from fairlib.toolkit.calculator import SafeCalculatorTool as SafeCalculatorTool
    from fairlib.toolkit.calculus import (
        AdvancedCalculusTool as AdvancedCalculusTool,
        parse_math_expression as parse_math_expression,
    )
    from fairlib.toolkit.charts import GraphingTool as GraphingTool
    from fairlib.toolkit.code_tests import CodeExecutionTool as CodeExecutionTool
    from fairlib.toolkit.finance import fv as fv, irr as irr, npv as npv, pmt as pmt, pv as pv
    from fairlib.toolkit.grade_reports import write_grades as write_grades
    from fairlib.toolkit.grading import (
        GradeCodeFromRubricTool as GradeCodeFromRubricTool,
        GradeEssayFromRubricTool as GradeEssayFromRubricTool,
    )
    from fairlib.toolkit.knowledge import RAGQueryTool as RAGQueryTool
    from fairlib.toolkit.pages import (
        FetchPageTool as FetchPageTool,
        WebDataExtractor as WebDataExtractor,
    )
    from fairlib.toolkit.search import WebSearcherTool as WebSearcherTool
    from fairlib.toolkit.weather import WeatherTool as WeatherTool
    from fairlib.toolkit.wolfram import WolframAlphaTool as WolframAlphaTool
    from fairlib.tools.executor import ToolExecutor as ToolExecutor
    from fairlib.tools.function import tool as tool, tool_from_schema as tool_from_schema
    from fairlib.tools.registry import (
        CompositeToolRegistry as CompositeToolRegistry,
        ToolRegistry as ToolRegistry,
    )
    from fairlib.workspace.journal import Changeset as Changeset
    from fairlib.workspace.read_tools import (
        GlobTool as GlobTool,
        GrepTool as GrepTool,
        ListDirTool as ListDirTool,
        ReadFileTool as ReadFileTool,
    )
    from fairlib.workspace.workspace import Workspace as Workspace

_NAMES_BY_MODULE = {
    "agents.agent": "Agent",
    "agents.checkpoints": "AgentCheckpoint",
    "agents.communicator": "InMemoryCommunicator",
    "agents.loading": "load_agent load_multi_agent",
    "agents.persona": "Persona",
    "agents.saving": "save_agent_config save_multi_agent_config",
    "agents.session": "Session",
    "agents.simple_agent": "SimpleAgent",
    "agents.tracing": "AgentRunTrace",
    "agents.workers": "WorkerAgentTool build_worker_manager",
    "apps.api.app": "create_app",
    "core.access": "Scope Touch",
    "core.base_agent": "BaseAgent",
    "core.config": ("Config configure_settings load_settings settings trust_settings"),
    "core.context": "Context",
    "core.errors": (
        "ApprovalRequired BudgetExceededError ConfigurationError DegradedResponse "
        "DuplicateJobError EgressDeniedError FairlibError HookVetoError InputError LeaseLostError "
        "LoopGuardError MCPError MaxStepsExceeded MissingExtraError PlannerParseError "
        "RunCancelledError SandboxError SessionConflictError SessionNotFoundError StoreError "
        "ToolError ToolInputValidationError ToolNotFoundError "
        "ValidatorRejectedError"
    ),
    "core.event_bus": "AgentEventBus",
    "core.events": (
        "AgentEvent AgentStepEvent ApprovalRequestedEvent AuthorizationEvent BudgetEvent "
        "CitationVerificationEvent GroundingAppliedEvent JobEvent "
        "LifecycleHookEvent LoopGuardTrippedEvent MemorySummarizedEvent "
        "ModelFailoverEvent ModelInvocationEvent ModelReasoningEvent "
        "ModelRetryEvent ModelStreamChunkEvent ModelStreamEndEvent ModelStreamResetEvent "
        "ModelStreamStartEvent PlanEvent PlanStep PlannerParseErrorEvent ReflectionEvent "
        "RunFailedEvent RunFinishedEvent RunStartedEvent SecurityEvent "
        "SkillProposedEvent "
        "ToolCallPostEvent ToolCallPreEvent WorkEvent"
    ),
    "core.grounding": (
        "CitationCheck CitationCheckStatus CitationReport GroundedContext GroundedSource "
        "SourceLookupResult SourceLookupStatus Support"
    ),
    "core.hooks": (
        "CallableLifecycleHooks HookResult LifecycleHooks PostToolHookContext PreModelHookContext "
        "PreToolHookContext"
    ),
    "core.interfaces.embedder": "AbstractEmbedder",
    "core.interfaces.executor": "AbstractToolExecutor",
    "core.interfaces.llm": "AbstractChatModel ModelCapabilities ModelDescription",
    "core.interfaces.memory": "AbstractMemory AbstractRetriever AbstractVectorStore",
    "core.interfaces.module": "Module TextFilter",
    "core.interfaces.perception": "AbstractPerception",
    "core.interfaces.planner": "AbstractPlanner StepRequest",
    "core.interfaces.security": "AbstractSecurityManager",
    "core.interfaces.store": "AbstractStore SessionInfo SessionKey",
    "core.interfaces.tools": (
        "AbstractTool AbstractToolRegistry StringInput TextResult ToolOutput"
    ),
    "core.mcp_settings": "MCPServerConfig",
    "core.message": (
        "Action DoneReason FinalAnswer Image Message Observation Pdf Source "
        "Thought "
        "ToolCallBatch Usage"
    ),
    "core.packs": "ToolPack",
    "core.prices": "CostRates",
    "core.prompts": (
        "AgentCapability Example FormatInstruction History PromptBuilder RoleDefinition "
        "ToolInstruction WorkerInstruction"
    ),
    "core.records": "decode_record encode_record",
    "core.types": (
        "ApprovalRequest Document FinalGrade GradingCriterion Result SideEffect ToolCallResult "
        "ToolSpec Verdict"
    ),
    "durable.continuous": "ContinuousRunner",
    "durable.queue": "FileWorkQueue JobRecord JobStatus",
    "durable.runner": "CheckpointWorkRunner",
    "durable.sessions": "JsonSessionStore",
    "durable.temporal": "TemporalRuns",
    "durable.triggers": "FileTrigger TimerTrigger Trigger",
    "evaluation.cases": "EvalCase ExpectedCall load_cases",
    "evaluation.report": "EvalOutcome EvalReport EvalSummary",
    "evaluation.runner": "aevaluate evaluate",
    "evaluation.scoring": "EvalAttempt",
    "mcp.client": "MCPClient",
    "mcp.server": "MCPServer",
    "mcp.tools": "MCPToolAdapter MCPToolRegistry create_mcp_enhanced_registry",
    "memory.facts": "Fact FactStore",
    "memory.summarizing": "SummarizingMemory",
    "memory.working": "WorkingMemory",
    "models.anthropic": "AnthropicAdapter",
    "models.budget": "CostBudget",
    "models.gemini": "GeminiAdapter",
    "models.huggingface": "HuggingFaceAdapter",
    "models.load_balancer": "LoadBalancerAdapter",
    "models.manager": "ModelManager",
    "models.ollama": "OllamaAdapter",
    "models.bedrock": "BedrockAdapter",
    "models.providers": "Provider register_provider",
    "models.vertex": "VertexClaudeAdapter VertexGeminiAdapter",
    "models.openai": "OpenAIAdapter",
    "models.openai_responses": "OpenAIResponsesAdapter",
    "models.resilient": "ResilientModel",
    "models.selector": "ModelSelector",
    "planners.auto": "AutoPlanner",
    "planners.native": "NativePlanner",
    "planners.react": "MultiActionReActPlanner ReActPlanner SimpleReActPlanner",
    "planners.stream_filter": "KVFinalAnswerStreamFilter",
    "plugins.children": "ChildAgentModule",
    "plugins.compression": "CompressionModule",
    "plugins.files": "ToolsModule",
    "plugins.mcp": "MCPModule",
    "plugins.memory": "MemoryModule",
    "plugins.persistence": "PersistenceModule",
    "plugins.planning": "PlanningModule",
    "plugins.reflection": "ReflectionModule",
    "plugins.resilience": "ResilienceModule",
    "plugins.retrieval": "RetrievalModule",
    "plugins.safety": "SafetyModule",
    "plugins.sandbox": "JobModule SandboxModule",
    "plugins.skills": "SkillModule",
    "plugins.telemetry": "instrument",
    "retrieval.citations": "AbstractSourceLookup CitationVerifier",
    "retrieval.documents": "DocumentProcessor",
    "retrieval.embedders": "FastEmbedder OllamaEmbedder OpenAIEmbedder SentenceTransformerEmbedder",
    "retrieval.extraction": "aextract extract",
    "retrieval.ingesting": "IngestReport",
    "retrieval.knowledge": "KnowledgeBase",
    "retrieval.numbering": "GroundedContextBuilder",
    "retrieval.perception": "EchoPreprocessor TextParser",
    "retrieval.retrievers": "CrossEncoderRerankingRetriever SimpleRetriever",
    "retrieval.stores.chroma": "ChromaDBVectorStore",
    "retrieval.stores.faiss": "FaissVectorStore",
    "retrieval.stores.in_memory": "InMemoryVectorStore",
    "retrieval.stores.markdown": "MarkdownStore",
    "retrieval.support": "EntailmentModel",
    "security.manager": "BasicSecurityManager",
    "security.process": "CommandResult RunningCommand",
    "security.sandbox": "Sandbox ShellSandbox SandboxView",
    "security.web": "WebClient",
    "storage.memory": "InMemoryStore",
    "storage.sql": "SqlStore",
    "toolkit.calculator": "SafeCalculatorTool",
    "toolkit.calculus": "AdvancedCalculusTool parse_math_expression",
    "toolkit.charts": "GraphingTool",
    "toolkit.code_tests": "CodeExecutionTool",
    "toolkit.finance": "fv irr npv pmt pv",
    "toolkit.grade_reports": "write_grades",
    "toolkit.grading": "GradeCodeFromRubricTool GradeEssayFromRubricTool",
    "toolkit.knowledge": "RAGQueryTool",
    "toolkit.pages": "FetchPageTool WebDataExtractor",
    "toolkit.search": "WebSearcherTool",
    "toolkit.weather": "WeatherTool",
    "toolkit.wolfram": "WolframAlphaTool",
    "tools.executor": "ToolExecutor",
    "tools.function": "tool tool_from_schema",
    "tools.registry": "CompositeToolRegistry ToolRegistry",
    "workspace.journal": "Changeset",
    "workspace.read_tools": "GlobTool GrepTool ListDirTool ReadFileTool",
    "workspace.workspace": "Workspace",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

if not TYPE_CHECKING:  # hidden from type checkers, so that they still flag a misspelt name
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name):
        if name == "tools":
            return importlib.import_module("fairlib.tools")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'fairlib' has no attribute {name!r}")
        value = getattr(importlib.import_module(f"fairlib.{_MODULE_OF[name]}"), name)
        globals()[name] = value
        return value

    def __dir__():
        return sorted({*globals(), *_MODULE_OF})
