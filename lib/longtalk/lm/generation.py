"""Batched generation with a local model.

transformers' own `generate` is not used: it fills unset options from the checkpoint, draws a whole
batch from the global random state, penalises padding, and keeps computing finished rows.
"""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm
from transformers import RepetitionPenaltyLogitsProcessor, TopPLogitsWarper

from longtalk.errors import LongtalkError
from longtalk.lm.decoding import Decoding
from longtalk.lm.devices import smaller_batch
from longtalk.lm.tokens import Tokens

# A batch holds the keys and values of at most this many forward passes' worth of tokens.
PASSES_HELD = 24


def generate_batches(
    model: Any,
    tokens: Tokens,
    prompts: Sequence[np.ndarray],
    decoding: Decoding,
    batch_size: int,
    batch_tokens: int,
) -> Iterator[dict[int, str]]:
    """Replies as they are finished, by the index of their prompt."""
    ends = {tokens.tokenizer.eos_token_id, *np.ravel(model.generation_config.eos_token_id).tolist()}
    batch_size = batch_size if _can_pad(model) else 1
    # Longest first, so that a lack of memory shows at once.
    waiting = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
    with tqdm(total=len(prompts), desc="Generating", unit="reply", delay=2, leave=False) as bar:
        while waiting:
            lengths = [len(prompts[index]) for index in waiting[:batch_size]]
            batch = waiting[: _how_many(lengths, decoding.max_tokens, batch_tokens)]
            rows = [_Row(prompts[index], decoding, tokens, ends) for index in batch]
            try:
                _complete(model, rows, batch_tokens)
            except (RuntimeError, MemoryError) as error:
                batch_size = smaller_batch(len(batch), error)
                continue
            # `max_tokens` may end a reply inside a character.
            texts = (decoding.cut(row.text.rstrip("\ufffd")) for row in rows)
            yield dict(zip(batch, texts, strict=True))
            bar.update(len(batch))
            del waiting[: len(batch)]


def _how_many(lengths: list[int], max_tokens: int, batch_tokens: int) -> int:
    """How many of these prompts, longest first, go together with at most one pass of padding."""
    padding = np.cumsum(lengths[0] - np.array(lengths))
    held = PASSES_HELD * batch_tokens // (lengths[0] + max_tokens)
    return max(1, min(held, int((padding <= batch_tokens).sum())))


class _Row:
    """One reply in the making. It chooses its tokens knowing nothing of its batch."""

    def __init__(
        self, prompt: np.ndarray, decoding: Decoding, tokens: Tokens, ends: set[int]
    ) -> None:
        self.ids: list[int] = prompt.tolist()
        self.text = ""
        self._start = len(prompt)
        self._decoding, self._tokens, self._ends = decoding, tokens, ends
        self._random = np.random.default_rng(list(decoding.seed_for(prompt.tobytes())))

    def grow(self, logits: torch.Tensor) -> bool:
        """Add a token, and tell whether the reply goes on."""
        token = self._choose(logits[None])
        if token in self._ends:
            return False
        self.ids.append(token)
        reply = self.ids[self._start :]
        text = self._tokens.tokenizer.decode(
            reply, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        # In a plain transcript, what follows a leading line break is the next speaker's line.
        self.text = text.lstrip() if self._tokens.chat else text
        return len(reply) < self._decoding.max_tokens and not self._decoding.stops(self.text)

    def _choose(self, logits: torch.Tensor) -> int:
        decoding = self._decoding
        if decoding.repetition_penalty != 1:
            seen = torch.tensor([self.ids], device=logits.device)
            logits = RepetitionPenaltyLogitsProcessor(decoding.repetition_penalty)(seen, logits)
        if decoding.temperature == 0:
            return int(logits.argmax())
        logits = logits / decoding.temperature
        if decoding.top_p < 1:
            logits = TopPLogitsWarper(decoding.top_p)(None, logits)
        generator = torch.Generator(logits.device).manual_seed(int(self._random.integers(2**63)))
        return int(torch.multinomial(logits.softmax(-1), 1, generator=generator))


@torch.inference_mode()
def _complete(model: Any, rows: list[_Row], batch_tokens: int) -> None:
    """Grow every row to its end. A row that has ended leaves the batch."""
    width = max(len(row.ids) for row in rows)
    # Padding is masked, so any id will do for it.
    ids = torch.tensor([[0] * (width - len(r.ids)) + r.ids for r in rows], device=model.device)
    mask = ids.new_tensor([[0] * (width - len(r.ids)) + [1] * len(r.ids) for r in rows])
    takes, pads = inspect.signature(model.forward).parameters, _can_pad(model)
    cache, read, switch = None, 0, _rope_switch(model)
    while True:
        if cache is None or read == switch:  # the keys so far have the other frequencies
            cache, read = None, 0
        while read < ids.shape[1]:
            stop = read + max(1, batch_tokens // len(rows)) if pads else ids.shape[1]
            options: dict[str, Any] = {"logits_to_keep": 1} if "logits_to_keep" in takes else {}
            if "cache" in takes:
                options |= {"cache": cache, "use_cache": True}
            if pads:
                positions = (mask.cumsum(1) - 1).clamp(min=0)
                options |= {
                    "attention_mask": mask[:, :stop],
                    "position_ids": positions[:, read:stop],
                }
            output = model(ids[:, read:stop], **options)
            cache, read = output.cache if "cache" in takes else None, min(stop, ids.shape[1])

        logits = output.logits[:, -1].float()
        if not logits.amax(-1).isfinite().all():
            raise LongtalkError("The model gave logits that are not finite. Try dtype='float32'.")
        going = [index for index, row in enumerate(rows) if row.grow(logits[index])]
        if not going:
            return
        if cache is not None and len(going) < len(rows):
            cache.reorder_cache(ids.new_tensor(going))
        rows = [rows[index] for index in going]
        ids = torch.cat([ids[going], ids.new_tensor([row.ids[-1:] for row in rows])], 1)
        mask = torch.nn.functional.pad(mask[going], (0, 1), value=1)


def _can_pad(model: Any) -> bool:
    """Whether padded batches give this model's own results. If not, prompts go one at a time."""
    takes = inspect.signature(model.forward).parameters
    return (
        "cache" in takes
        and "position_ids" in takes
        and not getattr(model, "_is_stateful", False)
        and _rope_switch(model) is None
    )


def _rope_switch(model: Any) -> int | None:
    """The length past which a model such as Phi-3 gives a whole batch other rotary frequencies."""
    rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else None
