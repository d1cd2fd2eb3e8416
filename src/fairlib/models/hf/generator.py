"""Loads a model with transformers, and writes replies with its `generate`."""

from __future__ import annotations

import contextlib
import re
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import fairlib.models.hub  # noqa: F401 - turns telemetry off before the libraries load

# isort: split
import jinja2
import torch
import transformers
from tokenizers.decoders import DecodeStream

from fairlib.core.errors import ConfigurationError, DegradedResponse
from fairlib.core.message import DoneReason, Message, Usage
from fairlib.models.hf.weights import Weights
from fairlib.models.hub import model_folder
from fairlib.models.replies import StopCutter
from fairlib.models.wire import FIRST_TOKEN_CHOICES

DEFAULT_MAX_TOKENS = 1024


class _Stopped(Exception):
    """Leaves `generate` early."""


class Generator:
    def __init__(self, weights: Weights) -> None:
        folder = model_folder(weights.name, weights.revision, weights.token)
        device = weights.device or _best_device()
        if weights.verbose or sys.stderr.isatty():
            print(f"Loading {weights.name} on {device}.", file=sys.stderr)
        else:
            transformers.logging.disable_progress_bar()
        self.name = weights.name
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        if not self._tokenizer.chat_template:
            raise ConfigurationError(f"{self.name} has no chat template: choose an instruct model.")
        model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="auto")
        self._model = model.to(device).eval()
        config = model.config.get_text_config()
        self.context_window: int = getattr(config, "max_position_embeddings", 4096)
        ends = model.generation_config.eos_token_id
        ends = [self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self._ends = [end for end in ends if end is not None]
        # The model's own suggestions for sampling would apply unasked.
        model.generation_config = transformers.GenerationConfig(
            eos_token_id=self._ends, pad_token_id=self._ends[0]
        )
        specials = [t.content for t in self._tokenizer.added_tokens_decoder.values() if t.special]
        self._specials = re.compile("|".join(map(re.escape, specials)) or "(?!)")
        self._abandoned = threading.Event()
        # At each layer, so that a cancel need not wait for a long prompt to be read.
        for layers in (m for m in model.modules() if isinstance(m, torch.nn.ModuleList)):
            for layer in layers:
                layer.register_forward_pre_hook(self._stop_if_abandoned)

    def _stop_if_abandoned(self, *_: Any) -> None:
        if self._abandoned.is_set():
            raise _Stopped

    def reply(
        self,
        turns: list[dict[str, str]],
        options: Mapping[str, Any],
        send: Callable[[Message], None],
        abandoned: threading.Event,
    ) -> None:
        began, self._abandoned = time.perf_counter(), abandoned
        prompt = self.encode(turns)
        room = self.context_window - len(prompt)
        if room < 1:
            raise DegradedResponse.for_kind(
                DegradedResponse.Kind.CONTEXT_LENGTH,
                f"The prompt ({len(prompt)} tokens) does not fit the {self.context_window}-token "
                f"window of {self.name}: shorten it, or choose a model with a larger window.",
                provider="hf",
            )
        reply = _Reply(self._tokenizer, self._ends, options, send)
        tokens = torch.tensor([prompt], device=self._model.device)
        with contextlib.suppress(_Stopped), torch.random.fork_rng(enabled="seed" in options):
            if "seed" in options:
                torch.manual_seed(options["seed"])
            self._model.generate(
                tokens,
                attention_mask=torch.ones_like(tokens),
                max_new_tokens=min(room, options.get("max_tokens", DEFAULT_MAX_TOKENS)),
                logits_processor=[reply.penalized],
                streamer=reply,
                **_sampling(options),
            )
        milliseconds = (time.perf_counter() - began) * 1000
        reason = reply.reason
        usage = Usage(len(prompt), len(reply.tokens), milliseconds, self.name, reason, reason.value)
        rest = reply.cutter.feed("", last=True)
        send(Message("assistant", rest, metadata=reply.odds, usage=usage))

    def encode(self, turns: list[dict[str, str]]) -> list[int]:
        """The prompt's tokens. A control token spelt out in a message stays text."""
        turns = [{**turn, "content": self._inert(turn["content"])} for turn in turns]
        try:
            text = self._render(turns)
        except jinja2.TemplateError:
            if len(turns) < 2 or turns[0]["role"] != "system":
                raise
            joined = f"{turns[0]['content']}\n\n{turns[1]['content']}"  # it has no system role
            text = self._render([{"role": "user", "content": joined}, *turns[2:]])
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _inert(self, text: str) -> str:
        whole = text.encode(errors="replace").decode()
        return self._specials.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", whole)

    def _render(self, turns: list[dict[str, str]]) -> Any:
        return self._tokenizer.apply_chat_template(
            turns, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )


class _Reply:
    """`generate` shows it the logits of each step, and then `put`s the token that it chose."""

    def __init__(
        self,
        tokenizer: Any,
        ends: list[int],
        options: Mapping[str, Any],
        send: Callable[[Message], None],
    ) -> None:
        self._tokenizer, self._ends, self._options, self._send = tokenizer, ends, options, send
        self._decoder = DecodeStream(skip_special_tokens=True)
        self._logits: Any = None
        self.cutter = StopCutter(options.get("stop", ()))
        self.tokens: list[int] = []
        self.odds: dict[str, Any] = {}
        self.reason = DoneReason.LENGTH

    def penalized(self, _: Any, logits: Any) -> Any:
        """`generate` lacks OpenAI's two penalties."""
        self._logits = logits[0]
        presence, frequency = (
            self._options.get(f"{n}_penalty", 0) for n in ("presence", "frequency")
        )
        if not (self.tokens and (presence or frequency)):
            return logits
        counts = torch.bincount(torch.tensor(self.tokens), minlength=logits.shape[-1])
        return logits - (presence * (counts > 0) + frequency * counts).to(logits.device)

    def put(self, tokens: Any) -> None:
        if self._logits is None:  # the prompt
            return
        token = int(tokens[0])
        if self._options.get("logprobs"):
            self._note_odds(token)
        if token not in self._ends:
            self.tokens.append(token)
            piece = self._decoder.step(self._tokenizer.backend_tokenizer, token) or ""
            if text := self.cutter.feed(piece):
                self._send(Message("assistant", text))
        if token in self._ends or self.cutter.stopped:
            self.reason = DoneReason.STOP
            raise _Stopped

    def end(self) -> None:
        """`generate` calls it, and the caller of `generate` sends what is left."""

    def _note_odds(self, token: int) -> None:
        logprobs = self._logits.log_softmax(-1)
        if not self.odds:
            best, tokens = logprobs.topk(FIRST_TOKEN_CHOICES)
            texts = [self._tokenizer.decode([choice]) for choice in tokens.tolist()]
            self.odds["first_tokens"] = dict(zip(texts, best.exp().tolist(), strict=True))
        self.odds.setdefault("token_logprobs", []).append(float(logprobs[token]))


def _sampling(options: Mapping[str, Any]) -> dict[str, Any]:
    """Greedy, unless the options give a temperature above 0."""
    settings = {"repetition_penalty": float(options.get("repetition_penalty", 1))}
    if options.get("temperature", 0) <= 0 or not options.get("do_sample", True):
        return {**settings, "do_sample": False}
    limits = {"top_k": options.get("top_k", 0), "top_p": options.get("top_p", 1.0)}
    return {**settings, **limits, "do_sample": True, "temperature": float(options["temperature"])}


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
