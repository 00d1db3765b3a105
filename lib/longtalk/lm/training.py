"""The one training loop, its settings and checkpoints, and when a trained model may be reused."""

import io
import json
import math
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from zipfile import is_zipfile

import torch
from filelock import FileLock
from pydantic import Field, StrictBool
from safetensors import SafetensorError
from torch import Tensor
from transformers import get_scheduler

from longtalk.bars import tqdm
from longtalk.corpora.splits import training_record
from longtalk.dialogue import Episode, Item, one_line
from longtalk.errors import LongtalkError, warn
from longtalk.files import replace_bytes, replacing_folder
from longtalk.lm.cache import digest
from longtalk.lm.checkpoint import RECORD, RECORD_FORMAT, read_record
from longtalk.lm.engine.devices import is_out_of_memory, running
from longtalk.lm.engine.kernels import speed_up
from longtalk.settings import AS_WRITTEN, Count, Number, Whole, one_of, settings

# Part of every stage's fingerprint. Raise it with any correction that changes what is learnt.
TRAINER_VERSION = 1
SCHEDULES = ("linear", "cosine", "constant_with_warmup")
# The settings that cannot change what is learnt, and so are in no fingerprint.
_NEUTRAL = ("checkpoint_seconds", "gradient_checkpointing")


@settings
class Training:
    """AdamW without weight decay, with gradients clipped at 1."""

    epochs: Count
    batch_size: Count
    learning_rate: Annotated[Number, Field(gt=0), AS_WRITTEN]
    max_length: Count
    """In tokens."""
    micro_batch: Count | None = None
    """Examples in a pass, whose gradients add up to a batch. By default the stage chooses. It
    shrinks by itself if memory runs out."""
    gradient_checkpointing: StrictBool | None = None
    """Compute activations again in place of keeping them. By default everywhere but on a CPU."""
    schedule: Annotated[str, one_of("schedule", SCHEDULES)] = "linear"
    warmup: Annotated[Number, Field(ge=0, lt=1), AS_WRITTEN] = 0.05
    """The share of the steps over which the rate rises."""
    checkpoint_seconds: Annotated[Number, Field(ge=0)] = 60
    seed: Whole = 0


class Learner(NamedTuple):
    """A model on its device, its mean loss over some examples, and the passes for a batch."""

    model: Any
    loss: Callable[[list[Any]], Tensor]
    passes: Callable[[list[Any]], float]


def run_stage(
    folder: str | Path,
    training: Training,
    make_learner: Callable[[], Learner],
    examples: list[Any],
    episodes: Iterable[Episode | Item | str],
    about: Mapping[str, Any],
) -> Path:
    """Train a model into `folder`, unless the one there came from the same examples and settings.

    `about` holds whatever else decides the result, and goes into the model's record. A model that
    is replaced is kept beside the folder, and comes back when its settings do.
    """
    folder = Path(folder).expanduser().resolve()
    chosen = {k: v for k, v in asdict(training).items() if k not in _NEUTRAL}
    fingerprint = digest(TRAINER_VERSION, chosen, dict(about), examples).hex()
    # A second run that wants the same stage waits for it, and then finds it finished.
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if (earlier := read_record(folder).get("fingerprint")) == fingerprint:
            return folder
        if not examples:
            raise LongtalkError(f"There is nothing to train {folder.name} on.")
        if not earlier and (folder.is_file() or any(folder.glob("*"))):
            raise LongtalkError(f"{folder} holds something that longtalk did not train. Move it.")
        # A model is saved beside the folder and then renamed, so a kill at no point loses one.
        if not read_record(wanted := Path(f"{folder}.earlier-{fingerprint[:8]}")):
            record = {"format": RECORD_FORMAT, "fingerprint": fingerprint, **about}
            record |= {"training": chosen, "examples": len(examples), **training_record(episodes)}
            checkpoint = folder.with_name(f".{folder.name}.checkpoint-{fingerprint[:16]}") / "state"
            torch.manual_seed(training.seed)
            learner = make_learner()
            try:
                with running(learner.model):
                    record |= _train(learner, examples, training, folder.name, checkpoint)
                with replacing_folder(wanted) as new:
                    learner.model.save_pretrained(str(new))
                    (new / "README.md").unlink(missing_ok=True)  # a card, mostly placeholders
                    (new / RECORD).write_text(json.dumps(record, indent=1) + "\n")
            except (OSError, SafetensorError) as error:
                raise LongtalkError(
                    f"A checkpoint of {folder.name} cannot be saved ({one_line(str(error)):.200}). "
                    "Check that its disk has space, then run again to go on from the last one."
                ) from error
            shutil.rmtree(checkpoint.parent, ignore_errors=True)
        if earlier:
            aside = Path(f"{folder}.earlier-{earlier[:8]}")
            shutil.rmtree(aside, ignore_errors=True)  # a copy of it
            folder.rename(aside)
            warn(f"{folder.name} came from other data or settings, and is kept as {aside.name}.")
        elif folder.exists():
            folder.rmdir()
        return wanted.rename(folder)


def _train(
    learner: Learner, examples: list[Any], training: Training, name: str, checkpoint: Path
) -> dict[str, Any]:
    """Go on from the checkpoint, if there is a whole one. The result is for the model's record."""
    model, device = prepare(learner.model, training.gradient_checkpointing), learner.model.device
    mixed = device.type == "cuda"
    half = "bfloat16" if not mixed or torch.cuda.is_bf16_supported(False) else "float16"
    learnt = torch.nn.ParameterList(p for p in model.parameters() if p.requires_grad)
    for weight in learnt:  # Every pass adds to these, even if its own gradients are sparse.
        weight.grad = torch.zeros_like(weight)
    shuffles = (torch.Generator().manual_seed(training.seed + n) for n in range(training.epochs))
    orders = (torch.randperm(len(examples), generator=shuffle) for shuffle in shuffles)
    batches = [batch for order in orders for batch in order.split(training.batch_size)]
    optimiser = torch.optim.AdamW(learnt, training.learning_rate, weight_decay=0, fused=True)
    warmup = math.ceil(training.warmup * len(batches))
    schedule = get_scheduler(training.schedule, optimiser, warmup, len(batches))
    scaler = torch.GradScaler(enabled=half == "float16")
    parts: list[Any] = [learnt, optimiser, schedule, scaler]
    resumed: Any = torch.load(checkpoint, "cpu") if is_zipfile(checkpoint) else ([], [])
    losses, states = resumed
    for part, state in zip(parts, states, strict=False):
        part.load_state_dict(state)

    def add_gradients(places: Tensor, share: float) -> float:
        with torch.autocast(device.type, getattr(torch, half), enabled=mixed):
            loss = learner.loss([examples[i] for i in places]) * share
        scaler.scale(loss).backward()
        return loss.item()

    most, saved = training.micro_batch or training.batch_size, time.monotonic()
    progress = partial(tqdm, desc=f"Training {name}", unit="step", delay=2, leave=False)
    with progress(total=len(batches), initial=len(losses)) as bar:
        while len(losses) < len(batches):
            places, updating = batches[len(losses)], False
            usual = 1 if training.micro_batch else learner.passes([examples[i] for i in places])
            passes = places.chunk(math.ceil(max(usual, len(places) / most)))
            # With a seed for each step, a resumed run draws the dropout of an unbroken one.
            torch.manual_seed(int.from_bytes(digest(training.seed, len(losses))[:4]))
            optimiser.zero_grad(set_to_none=False)
            try:
                loss = sum(add_gradients(own, len(own) / len(places)) for own in passes)
                if not math.isfinite(loss):
                    raise LongtalkError("The loss is not finite. Lower learning_rate.")
                updating = True
                scaler.unscale_(optimiser)
                torch.nn.utils.clip_grad_norm_(learnt.parameters(), 1)
                scaler.step(optimiser)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if updating or not (most := len(passes[0]) // 2):
                    raise LongtalkError(
                        "Training runs out of memory with one example in a pass. Lower max_length "
                        "or the LoRA rank, set gradient_checkpointing, or use a smaller dtype or "
                        "model."
                    ) from error
                warn(f"Training ran out of memory; it goes on with {most} examples a pass.")
                continue
            scaler.update()
            schedule.step()
            losses.append(loss)
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update()
            if time.monotonic() - saved >= training.checkpoint_seconds:
                torch.save((losses, [part.state_dict() for part in parts]), file := io.BytesIO())
                replace_bytes(checkpoint, file.getvalue())
                saved = time.monotonic()
    return {"losses": losses, "mixed_precision": half if mixed else None}


def prepare(model: Any, recompute: bool | None = None) -> Any:
    """Make a model ready to learn, in place. On a CPU its products take the fastest kernel."""
    able = any(getattr(m, "supports_gradient_checkpointing", False) for m in model.modules())
    if recompute and not able:
        raise LongtalkError("This model does not support gradient_checkpointing.")
    if able and (model.device.type != "cpu" if recompute is None else recompute):
        model.activation_checkpointing_enable()
    return speed_up(model).train()
