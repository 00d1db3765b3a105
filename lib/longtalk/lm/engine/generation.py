"""Batched generation with a local model.

Where prefixes can be shared, prompts are read over the tree, and a reply that ends hands its slot
to the next. transformers' `generate` does neither, and serves the other models.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING
from unittest.mock import patch

import numpy as np
import torch
from transformers import (
    GenerationConfig,
    NoRepeatNGramLogitsProcessor,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    RepetitionPenaltyLogitsProcessor,
    TopPLogitsWarper,
)

from longtalk.bars import tqdm
from longtalk.errors import LongtalkError, warn
from longtalk.lm.decoding import CUT_BACK, Decoding
from longtalk.lm.engine import attention, llama
from longtalk.lm.engine.attention import GraphedSlots, Pass, Slots
from longtalk.lm.engine.devices import running, send, smaller_batch
from longtalk.lm.engine.kernels import lanes_for, packed_weights, side_by_side
from longtalk.lm.engine.scorer import rope_switch
from longtalk.lm.engine.tree import PrefixTree, Request
from longtalk.lm.tokens import Tokens

if TYPE_CHECKING:
    from llguidance import LLMatcher, LLTokenizer

# A batch holds the keys and values of at most this many forward passes' worth of tokens.
PASSES_HELD = 12


class Draft:
    """One reply in the making. Its tokens depend on nothing else in its batch.

    It ends at a token in `ends`, at a stop string, where its `pattern` allows no more, or at
    `max_tokens`. A stop string ends it even where the pattern has not been matched yet.
    """

    def __init__(
        self,
        prompt: np.ndarray,
        decoding: Decoding,
        tokens: Tokens,
        ends: set[int],
        pattern: str,
        watch: Callable[[str], None] | None = None,
    ) -> None:
        self._watch = None if pattern else watch  # A pattern may take lines back.
        self.prompt, self.decoding = prompt, decoding
        self.written: list[int] = []
        self.ended = self._cut_back = False
        self.random = np.random.default_rng(list(decoding.seed_for(prompt.tobytes())))
        self._tokens, self._ends, self._pattern = tokens, ends, pattern
        self._whole_lines: int | None = None  # in tokens, when they last matched the pattern

    @property
    def ids(self) -> np.ndarray:
        return np.concatenate([self.prompt, np.array(self.written, self.prompt.dtype)])

    @property
    def reply(self) -> bytes:
        """As it is cached. `max_tokens` may end a reply inside a character."""
        text = self.decoding.cut(self._text(self.written).rstrip("\ufffd"))
        return text.encode() + CUT_BACK * self._cut_back

    def constrain(self, logits: torch.Tensor) -> torch.Tensor:
        """The next token's logits, with repeats penalised and what leaves the pattern ruled out."""
        if (penalty := self.decoding.repetition_penalty) != 1:
            seen = send(self.ids[None], logits.device)
            logits = RepetitionPenaltyLogitsProcessor(penalty)(seen, logits[None])[0]
        if size := self.decoding.no_repeat_ngram:
            seen = send(self.ids[None], logits.device)
            logits = NoRepeatNGramLogitsProcessor(size)(seen, logits[None])[0]
        if not self._matcher:
            return logits
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[: len(logits)]
        if self._matcher.is_error():  # It never raises; after a fault it would only end the reply.
            cause = " ".join(self._matcher.get_error().split())
            raise LongtalkError(f"Cannot follow the pattern {self._pattern!r:.80}: {cause:.300}")
        # A model may have more logits than its tokenizer has tokens.
        allowed = np.pad(allowed, (0, len(logits) - len(allowed)))
        return logits.where(send(allowed, logits.device, bool), -torch.inf)

    def add(self, token: int) -> None:
        """Write a token, and note whether the reply has `ended` with it."""
        self.ended = token in self._ends
        if not self.ended:
            self.written.append(token)
            self.ended = self.decoding.stops(text := self._text(self.written))
            if self._watch:
                self._watch(text)
        if self._matcher and not self.ended:
            self._matcher.consume_token(token)
            self.ended = self._matcher.is_stopped() and not self._matcher.is_error()
            if text.endswith("\n") and self._matcher.is_accepting():
                self._whole_lines = len(self.written)
        if not self.ended and len(self.written) == self.decoding.max_tokens:
            self.ended, self._cut_back = True, bool(self._matcher)
            self.written = self.written[: self._whole_lines]
        if self.ended:
            self._matcher = None

    @cached_property
    def _matcher(self) -> "LLMatcher | None":
        """It takes megabytes, so only a reply that is being written has one."""
        vocabulary = self._pattern and _vocabulary(self._tokens.tokenizer, *sorted(self._ends))
        if not vocabulary:
            return None
        from llguidance import LLMatcher

        return LLMatcher(vocabulary, LLMatcher.grammar_from_regex(self._pattern), log_level=0)

    def _text(self, written: list[int]) -> str:
        text = self._tokens.tokenizer.decode(
            written, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        # In a plain transcript, what follows a leading line break is the next speaker's line.
        return text.lstrip() if self._tokens.chat else text


@lru_cache(4)
def _vocabulary(tokenizer: PreTrainedTokenizerBase, *ends: int) -> "LLTokenizer | None":
    """It takes about a second to build. llguidance has no wheel for older Linux, so comes late."""
    from llguidance.hf import from_tokenizer

    try:
        return from_tokenizer(tokenizer, eos_token=list(ends))
    except ValueError as error:
        warn(f"Replies are not held to their patterns, as this tokenizer is unsupported: {error}")
        return None


def grow(drafts: Sequence[Draft], logits: torch.Tensor) -> None:
    """Give each draft a token by its row of logits, with one wait for the device."""
    if not drafts:
        return
    decoding, rows = drafts[0].decoding, zip(drafts, logits.float(), strict=True)
    scores = torch.stack([draft.constrain(row) for draft, row in rows])
    if decoding.temperature:
        scores = scores / decoding.temperature
        if decoding.top_p < 1:
            scores = TopPLogitsWarper(decoding.top_p)(None, scores)
        # This is how `torch.multinomial` draws, but that takes one seed for the whole batch.
        noise, generator = torch.empty_like(scores), torch.Generator(scores.device)
        for draft, row in zip(drafts, noise, strict=True):
            row.exponential_(generator=generator.manual_seed(int(draft.random.integers(2**63))))
        scores = scores.softmax(-1) / noise
    best, likeliest = scores.max(-1)
    tokens = likeliest.masked_fill(best.isnan() | ~logits.amax(-1).isfinite(), -1).tolist()
    if -1 in tokens:
        raise LongtalkError("The model gave logits that are not finite. Try dtype='float32'.")
    for draft, token in zip(drafts, tokens, strict=True):
        draft.add(token)


@torch.inference_mode()
def generate_batches(
    model: PreTrainedModel,
    tokens: Tokens,
    prompts: Sequence[tuple[np.ndarray, str]],
    decoding: Decoding,
    batch_size: int,
    batch_tokens: int,
    shared: bool,
    watch: Callable[[str], None] | None = None,
) -> Iterator[dict[int, bytes]]:
    """Replies as they are finished and as they are cached, by the index of their prompt.

    A prompt is its token ids and its `Prompt.pattern`. `shared` says that the model can share
    prefixes. `batch_size` counts replies, and `batch_tokens` the tokens of one pass; they halve
    when memory runs out. `watch` is shown a reply's text after each token.
    """
    # Nothing else of a checkpoint's own generation settings is used.
    ends = {tokens.tokenizer.eos_token_id, *np.ravel(model.generation_config.eos_token_id).tolist()}
    # Longest first, so that a lack of memory shows at once.
    waiting = dict(sorted(enumerate(prompts), key=lambda pair: -len(pair[1][0])))
    bar = tqdm(total=len(prompts), desc="Generating", unit="reply", delay=2, leave=False)
    if watch:  # It would be drawn into the text.
        bar.close()
    with bar, packed_weights(model):
        while waiting:
            widths = np.array([len(ids) + decoding.max_tokens for ids, _ in waiting.values()])
            wanted = min(batch_size, len(widths))
            size = max(1, min(wanted, PASSES_HELD * batch_tokens // int(widths[0])))
            if shared:  # Where long prompts leave room for few, far shorter ones wait their turn.
                count = len(widths) if size == wanted else int((2 * widths > widths[0]).sum())
            else:  # Each token by which their lengths differ takes a step.
                size = count = int((widths[0] - widths[:size] <= decoding.max_tokens).sum())
            drafts = {
                Draft(ids, decoding, tokens, ends - {None}, pattern, watch): index
                for index, (ids, pattern) in list(waiting.items())[:count]
            }
            finished = (
                _write_shared(model, list(drafts), min(size, count), batch_tokens)
                if shared
                else _write_plain(model, list(drafts))
            )
            if decoding.beams > 1:
                finished = map(partial(_search_beams, model), drafts)
            try:
                for done in filter(None, finished):
                    yield {drafts[draft]: draft.reply for draft in done}
                    bar.update(len(done))
                    for draft in done:
                        del waiting[drafts[draft]]
            except (RuntimeError, MemoryError) as error:
                if size > 1:
                    batch_size = smaller_batch(size, error)
                else:
                    batch_tokens = smaller_batch(batch_tokens, error)


def _write_shared(
    model: PreTrainedModel, drafts: list[Draft], size: int, batch_tokens: int
) -> Iterator[list[Draft]]:
    """The drafts as they end. Prompts are read until `size` are going, and these then grow."""
    going: list[Draft] = []
    feed = llama.logits if llama.applies(model) else attention.feed
    # A graph cannot wait for the device or leave its stream, as code that we do not know may.
    known = getattr(model, "is_loaded_in_4bit", not getattr(model, "is_quantized", False))
    kind = GraphedSlots if known and feed is llama.logits and model.device.type == "cuda" else Slots
    slots = kind(size, max(len(draft.prompt) + draft.decoding.max_tokens for draft in drafts))

    def step() -> list[Draft]:
        grow(going, slots.run(model, [draft.written[-1] for draft in going], feed))
        ended = [draft for draft in going if draft.ended]
        for slot in map(going.index, ended):
            slots.free(slot)
            going[slot] = going[-1]
            going.pop()
        return ended

    # The 0 stands for the reply's first token, which is never read.
    tree = PrefixTree([Request(np.pad(draft.prompt, (0, 1)), 1) for draft in drafts])
    leaves = np.concatenate(tree.predictors)
    for current, logits in _read_prompts(model, tree, leaves, batch_tokens, feed):
        due = current.has(leaves)
        read = [drafts[index] for index in due]
        grow(read, logits)
        yield [draft for draft in read if draft.ended]
        due = due[[not draft.ended for draft in read]]
        while len(due):
            taken, due = np.split(due, [size - len(going)])
            slots.add(current, leaves[taken])
            going += [drafts[index] for index in taken]
            while len(going) == size:
                yield step()
    while going:
        yield step()


def _read_prompts(
    model: PreTrainedModel,
    tree: PrefixTree,
    leaves: np.ndarray,
    batch_tokens: int,
    feed: attention.Feed,
) -> Iterator[tuple[Pass, torch.Tensor]]:
    """Each pass, with its logits at the prompts' ends, `leaves`. None runs beside the caller."""
    first = Pass(tree, None, 0)
    in_lanes = feed is llama.logits and model.device.type == "cpu"
    lanes = lanes_for(len(tree.tokens)) if in_lanes else 1
    passes = first.following(first.even_size(batch_tokens, lanes))

    @torch.inference_mode()
    def read(current: Pass) -> tuple[Pass, torch.Tensor]:
        return current, current.run(model, leaves[current.has(leaves)], feed)

    while some := list(side_by_side(read, islice(passes, lanes), lanes)):
        yield from some


def _write_plain(model: PreTrainedModel, drafts: list[Draft]) -> Iterator[list[Draft]]:
    """Some models are disturbed by padding, so there is none: all rows begin at the shortest
    prompt's length, and a longer one is fed the rest of its own. The drafts choose the tokens.
    """

    def dictate(so_far: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        place = so_far.shape[1]
        due = [row for row, d in enumerate(drafts) if not d.ended and len(d.ids) == place]
        grow([drafts[row] for row in due], logits[send(due, logits.device)])
        tokens = send([draft.ids[: place + 1][-1] for draft in drafts], logits.device)
        return torch.zeros_like(logits).scatter_(1, tokens[:, None], 1)

    def ended(*_: object, **__: object) -> torch.Tensor:
        return send([draft.ended for draft in drafts], model.device, bool)

    while drafts:
        width = min(len(draft.ids) for draft in drafts)
        stop = max(len(draft.prompt) + draft.decoding.max_tokens for draft in drafts)
        if width <= (switch := rope_switch(model)):
            stop = min(stop, switch + 1)  # Past it, the keys so far must be made anew.
        ids = send(np.stack([draft.ids[:width] for draft in drafts]), model.device)
        hooks = {"logits_processor": [dictate], "stopping_criteria": [ended]}
        # `generate` would fill every unset option from the checkpoint's own.
        with running(model), patch.object(model, "generation_config", GenerationConfig()):
            model.generate(ids, attention_mask=torch.ones_like(ids), max_length=stop, **hooks)
        yield [draft for draft in drafts if draft.ended]
        drafts = [draft for draft in drafts if not draft.ended]


def _search_beams(model: PreTrainedModel, draft: Draft) -> list[Draft]:
    """The draft, written by transformers' beam search. A stop string finishes a beam."""
    if draft._pattern:
        raise LongtalkError("A beam search cannot follow a pattern: set beams=1.")
    decoding, ids = draft.decoding, send(draft.prompt[None], model.device)

    def ended(so_far: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        texts = map(draft._text, so_far[:, len(draft.prompt) :].tolist())
        return send([*map(decoding.stops, texts)], model.device, bool)

    with running(model), patch.object(model, "generation_config", GenerationConfig()):
        [best] = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=decoding.max_tokens,
            num_beams=decoding.beams,
            no_repeat_ngram_size=decoding.no_repeat_ngram,
            repetition_penalty=float(decoding.repetition_penalty),
            eos_token_id=sorted(draft._ends) or None,
            stopping_criteria=[ended],
        )
    draft.written = best[len(draft.prompt) :].tolist()
    return [draft]
