"""Batched generation with a local model.

Where prefixes can be shared, prompts are read over the tree, and a reply that ends hands its slot
to the next. transformers' `generate` does neither, and serves the other models.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from longtalk.bars import tqdm
from longtalk.lm.decoding import Decoding
from longtalk.lm.engine.attention import Pass, Path, feed
from longtalk.lm.engine.devices import smaller_batch
from longtalk.lm.engine.draft import Draft, grow
from longtalk.lm.engine.kernels import packed_weights, tidy_memory
from longtalk.lm.engine.padded import can_pad, complete_padded
from longtalk.lm.engine.slots import Slots
from longtalk.lm.engine.tree import PrefixTree, Request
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
    shared: bool = False,
    patterns: Sequence[str] = (),
) -> Iterator[dict[int, str]]:
    """Replies as they are finished, by the index of their prompt.

    `prompts` are token ids, and `patterns` has a `Prompt.pattern` for each, or is empty. `shared`
    says that the model can share prefixes. `batch_size` counts replies, and `batch_tokens` the
    tokens of one pass; they halve when memory runs out.
    """
    # Nothing else of a checkpoint's own generation settings is used.
    ends = {tokens.tokenizer.eos_token_id, *np.ravel(model.generation_config.eos_token_id).tolist()}
    patterns = patterns or [""] * len(prompts)
    # Longest first, so that a lack of memory shows at once.
    order = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
    waiting = {index: len(prompts[index]) + decoding.max_tokens for index in order}
    bar = tqdm(total=len(prompts), desc="Generating", unit="reply", delay=2, leave=False)
    with bar, packed_weights(model):
        while waiting:
            widths = np.array(list(waiting.values()))
            most = batch_size if shared or can_pad(model, widths[0]) else 1
            size, count = _plan(widths, most, batch_tokens, shared)
            drafts = {
                Draft(prompts[i], decoding, tokens, ends, patterns[i]): i
                for i in list(waiting)[:count]
            }
            try:
                if shared:
                    slots = Slots(size, widths[0])
                    finished = _complete_shared(model, list(drafts), slots, batch_tokens)
                else:
                    complete_padded(model, list(drafts), batch_tokens)
                    finished = iter([list(drafts)])
                for done in filter(None, finished):
                    yield {drafts[draft]: draft.reply for draft in done}
                    bar.update(len(done))
                    for draft in done:
                        del waiting[drafts[draft]]
                tidy_memory(every=1)
            except (RuntimeError, MemoryError) as error:
                if size > 1:
                    batch_size = smaller_batch(size, error)
                else:
                    batch_tokens = smaller_batch(batch_tokens, error)


def _plan(widths: np.ndarray, batch_size: int, batch_tokens: int, shared: bool) -> tuple[int, int]:
    """How many of these replies, widest first, are written at a time, and how many in this go."""
    wanted = min(batch_size, len(widths))
    size = max(1, min(wanted, PASSES_HELD * batch_tokens // int(widths[0])))
    if not shared:  # with at most one pass of padding
        size = int((np.cumsum(widths[0] - widths[:size]) <= batch_tokens).sum())
        return size, size
    # Where long prompts leave room for few, far shorter ones wait for a larger batch.
    count = len(widths) if size == wanted else int((2 * widths > widths[0]).sum())
    return min(size, count), count


@torch.inference_mode()
def _complete_shared(
    model: Any, drafts: list[Draft], slots: Slots, batch_tokens: int
) -> Iterator[list[Draft]]:
    """The drafts that each step ends. As one ends, the next takes its slot."""
    passes = _read_prompts(model, drafts, slots.size, batch_tokens)
    going: list[Draft] = []
    ready: dict[Draft, Path] = {}
    while True:
        while len(going) < slots.size:
            if not ready:
                if (read := next(passes, None)) is None:
                    break
                yield [draft for draft in read if draft.ended]
                ready = {draft: path for draft, path in read.items() if not draft.ended}
            if new := list(ready)[: slots.size - len(going)]:
                slots.add([ready.pop(draft) for draft in new])
                going += new
        if not going:
            return
        positions = slots.advance()
        last = [draft.written[-1] for draft in going]
        grow(going, feed(model, slots, last, positions, range(len(going))))
        yield [draft for draft in going if draft.ended]
        # The last ones move into the freed slots, so that few are copied.
        kept = list(range(len(going)))
        for slot in reversed([slot for slot, draft in enumerate(going) if draft.ended]):
            kept[slot] = kept[-1]
            kept.pop()
        slots.keep(kept)
        going = [going[slot] for slot in kept]


def _read_prompts(
    model: Any, drafts: list[Draft], most: int, batch_tokens: int
) -> Iterator[dict[Draft, Path]]:
    """For each pass, at most `most` drafts with a first token, and their prompts' paths."""
    # The 0 stands for the reply's first token, which is never read.
    tree = PrefixTree.of([Request(np.pad(draft.prompt, (0, 1)), 1) for draft in drafts])
    leaves = np.concatenate(tree.predictors)
    order, path, start = np.argsort(leaves), Path(), 0
    while len(order):
        stop = min(start + batch_tokens, leaves[order[:most][-1]] + 1)
        due, order = np.split(order, [np.searchsorted(leaves[order], stop)])
        depths, wanted = tree.depths[start:stop], leaves[due] - start
        tree_pass = Pass(path, depths, tree.depth(stop), wanted)
        logits = feed(model, tree_pass, tree.tokens[start:stop], depths, wanted)
        if read := [drafts[index] for index in due]:
            grow(read, logits)
        yield dict(zip(read, tree_pass.ends, strict=True))
        path, start = tree_pass.after, stop
