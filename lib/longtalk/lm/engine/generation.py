"""Batched generation with a local model.

Where prefixes can be shared, prompts are read over the tree, and a reply that ends hands its slot
to the next. transformers' `generate` does neither, and serves the other models.
"""

from collections.abc import Callable, Iterator, Sequence
from unittest.mock import patch

import numpy as np
import torch
from transformers import GenerationConfig, PreTrainedModel

from longtalk.bars import tqdm
from longtalk.lm.decoding import Decoding
from longtalk.lm.engine import attention, llama
from longtalk.lm.engine.attention import Pass, Slots
from longtalk.lm.engine.devices import running, send, smaller_batch
from longtalk.lm.engine.draft import Draft, grow
from longtalk.lm.engine.kernels import half_size_weights
from longtalk.lm.engine.scorer import rope_switch
from longtalk.lm.engine.tree import PrefixTree, Request
from longtalk.lm.tokens import Tokens

# A batch holds the keys and values of at most this many forward passes' worth of tokens.
PASSES_HELD = 24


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
    with bar, half_size_weights(model):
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
                _write_shared(model, list(drafts), Slots(min(size, count), widths[0]), batch_tokens)
                if shared
                else _write_plain(model, list(drafts))
            )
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
    model: PreTrainedModel, drafts: list[Draft], slots: Slots, batch_tokens: int
) -> Iterator[list[Draft]]:
    """The drafts as they end. Prompts are read until the slots are full, and replies then grow."""
    going: list[Draft] = []
    feed = llama.logits if llama.applies(model) else attention.feed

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
    leaves, current = np.concatenate(tree.predictors), Pass(tree, None, 0)
    while current.stop < len(tree.tokens):
        current = Pass(tree, current, batch_tokens)
        due = current.has(leaves)
        read = [drafts[index] for index in due]
        grow(read, current.run(model, leaves[due], feed))
        yield [draft for draft in read if draft.ended]
        for draft, leaf in zip(read, leaves[due], strict=True):
            if not draft.ended:
                slots.add(current.path(leaf))
                going.append(draft)
            while len(going) == slots.size:
                yield step()
    while going:
        yield step()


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
