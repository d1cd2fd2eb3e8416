"""Decodes one reply, under a grammar if one is given.

On a CPU, a pass over several tokens costs little more than a pass over one. So each pass takes the
tokens that the grammar forces, and a guess at what follows, copied from earlier text. A guessed
token counts only if the model then chooses it, so guessing changes nothing but rounding.
"""

from __future__ import annotations

import json
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jinja2
import llguidance
import llguidance.hf
import torch
from tokenizers.decoders import DecodeStream

from fairlib.core.errors import ConfigurationError, DegradedResponse
from fairlib.core.message import DoneReason, Message, Usage
from fairlib.core.schema import lark_json
from fairlib.models.embedded.prefix_cache import Prefix, PrefixCache
from fairlib.models.embedded.sampling import Sampler
from fairlib.models.replies import StopCutter
from fairlib.models.wire import FIRST_TOKEN_CHOICES

DEFAULT_MAX_TOKENS = 1024
# Tokens of prompt in one pass: a cancelled request is noticed between passes.
_PROMPT_CHUNK = 192
_GUESS_LENGTH = 5
_PLAIN_ATTENTION = {"full_attention", "sliding_attention"}


class _Abandoned(Exception):
    pass


class Engine:
    def __init__(self, name: str, model: Any, tokenizer: Any, cache_bytes: int) -> None:
        config = model.config.get_text_config()
        if not set(getattr(config, "layer_types", None) or ()) <= _PLAIN_ATTENTION:
            raise ConfigurationError(
                f"{name} has recurrent layers, whose state cannot be rewound: serve it with Ollama."
            )
        self.name = name
        self.context_window: int = getattr(config, "max_position_embeddings", 4096)
        self.prefixes = PrefixCache(cache_bytes)
        self.tokens_computed = 0
        self._model = model
        self._tokenizer = tokenizer
        ends = model.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {
            None
        }
        self._vocabulary = llguidance.hf.from_tokenizer(
            tokenizer, n_vocab=max(config.vocab_size, len(tokenizer)), eos_token=sorted(self._ends)
        )
        specials = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]
        self._specials = re.compile("|".join(map(re.escape, specials)) or "(?!)")

    def reply(
        self,
        turns: list[dict[str, str]],
        options: Mapping[str, Any],
        send: Callable[[Message], None],
        abandoned: threading.Event,
    ) -> None:
        began = time.perf_counter()
        prompt = self.encode(turns)
        room = self.context_window - len(prompt)
        if room < 1:
            raise DegradedResponse.for_kind(
                DegradedResponse.Kind.CONTEXT_LENGTH,
                f"The prompt ({len(prompt)} tokens) does not fit the {self.context_window}-token "
                f"window of {self.name}: shorten it, or choose a model with a larger window.",
                provider="hf",
            )
        limit = min(room, options.get("max_tokens", DEFAULT_MAX_TOKENS))
        matcher = self._matcher(options)
        cutter, decoder = (
            StopCutter(options.get("stop", ())),
            DecodeStream(skip_special_tokens=True),
        )
        count, reason = 0, DoneReason.STOP
        odds: dict[str, Any] = {}
        with torch.inference_mode():
            prefix = self.prefixes.take(prompt)
            try:
                for token, logits in self._decode(prefix, prompt, options, matcher, abandoned):
                    if options.get("logprobs"):
                        self._note_odds(odds, token, logits)
                    if token in self._ends:
                        break
                    count += 1
                    piece = decoder.step(self._tokenizer.backend_tokenizer, token) or ""
                    if text := cutter.feed(piece):
                        send(Message("assistant", text))
                    if cutter.stopped or count == limit:
                        reason = DoneReason.STOP if cutter.stopped else DoneReason.LENGTH
                        break
            except _Abandoned:
                pass  # raised between passes, so the cache is whole
            self.prefixes.keep(prefix)
        milliseconds = (time.perf_counter() - began) * 1000
        usage = Usage(len(prompt), count, milliseconds, self.name, reason, reason.value)
        send(Message("assistant", cutter.feed("", last=True), metadata=odds, usage=usage))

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
            turns, tokenize=False, add_generation_prompt=True
        )

    def _matcher(self, options: Mapping[str, Any]) -> Any:
        grammar = options.get("grammar")
        if schema := options.get("response_schema"):
            grammar = f"start: {lark_json(schema)}"
        if grammar is None:
            return None
        matcher = llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)
        if matcher.is_error():
            raise ConfigurationError(
                f"The grammar is not valid: {json.dumps(matcher.get_error()[:200])}"
            )
        return matcher

    def _decode(
        self,
        prefix: Prefix,
        prompt: list[int],
        options: Mapping[str, Any],
        matcher: Any,
        abandoned: threading.Event,
    ) -> Iterator[tuple[int, Any]]:
        """Each token of the reply, with the logits it was chosen from, or None if it was forced."""
        sampler, tokens = Sampler(options), list(prompt)
        ahead: deque[tuple[Any, int | None]] = deque()  # logits, and the guess that followed them
        while True:
            if matcher and (forced := matcher.compute_ff_tokens()):
                matcher.consume_tokens(forced)
                for token in forced:
                    if not ahead or ahead.popleft()[1] != token:
                        ahead.clear()
                    tokens.append(token)
                    yield token, None
            if matcher and matcher.is_stopped():
                if matcher.is_error():
                    raise RuntimeError(matcher.get_error())
                return
            if not ahead:
                guess = _guess(tokens) if len(tokens) > len(prompt) else []
                if matcher:
                    guess = guess[: matcher.validate_tokens(guess)]
                rows = self._logits(prefix, tokens + guess, len(guess) + 1, abandoned)
                ahead.extend(zip(rows, [*guess, None], strict=True))
            logits, guessed = ahead.popleft()
            token = sampler.choose(logits, tokens[len(prompt) :], _allowed(matcher, len(logits)))
            yield token, logits
            if matcher:
                matcher.consume_token(token)
            tokens.append(token)
            if token != guessed:
                ahead.clear()

    def _logits(
        self, prefix: Prefix, tokens: list[int], wanted: int, abandoned: threading.Event
    ) -> Any:
        """The logits after each of the last `wanted` tokens. Only what is new is computed."""
        prefix.cut_to(min(prefix.shared_with(tokens), len(tokens) - wanted))
        while True:
            if abandoned.is_set():
                raise _Abandoned
            new = tokens[len(prefix.tokens) :]
            last = len(new) <= _PROMPT_CHUNK + wanted
            chunk = new if last else new[:_PROMPT_CHUNK]
            output = self._model(
                torch.tensor([chunk], device=self._model.device),
                cache=prefix.cache,
                use_cache=True,
                logits_to_keep=wanted if last else 1,
            )
            prefix.tokens += chunk
            self.tokens_computed += len(chunk)
            if last:
                return output.logits[0].float().cpu()

    def _note_odds(self, odds: dict[str, Any], token: int, logits: Any) -> None:
        logprobs = None if logits is None else logits.log_softmax(-1)
        if not odds and logprobs is not None:
            best, tokens = logprobs.topk(FIRST_TOKEN_CHOICES)
            texts = [self._tokenizer.decode([choice]) for choice in tokens.tolist()]
            odds["first_tokens"] = dict(zip(texts, best.exp().tolist(), strict=True))
        chosen = 0.0 if logprobs is None else float(logprobs[token])
        odds.setdefault("token_logprobs", []).append(chosen)


def _allowed(matcher: Any, size: int) -> Any:
    if matcher is None:
        return None
    return torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)[:size] > 0


def _guess(tokens: list[int]) -> list[int]:
    """What followed the latest earlier place that ends as the text now does."""
    places = [i for i in range(len(tokens) - 2, 1, -1) if tokens[i] == tokens[-1]]
    for length in (3, 2, 1):
        for place in places:
            if tokens[place - length + 1 : place + 1] == tokens[-length:]:
                return tokens[place + 1 : place + 1 + min(_GUESS_LENGTH, 2 * length)]
    return []
