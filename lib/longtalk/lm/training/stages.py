"""What every training stage shares: its settings, its checkpoints, and when it may be reused."""

import gc
import json
import math
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pandas as pd
import torch
from filelock import FileLock
from pydantic import Field, StrictBool
from safetensors import SafetensorError
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments, set_seed

from longtalk.bars import tqdm
from longtalk.corpora.splits import training_record
from longtalk.dialogue import Episode, Item, one_line
from longtalk.errors import LongtalkError, warn
from longtalk.files import replacing_folder
from longtalk.lm.cache import digest
from longtalk.lm.checkpoint import RECORD, RECORD_FORMAT, read_record
from longtalk.lm.engine.devices import is_out_of_memory, running
from longtalk.settings import AS_WRITTEN, Count, Number, Whole, one_of, settings

# Part of every stage's fingerprint. Raise it with any correction that changes what is learnt.
TRAINER_VERSION = 1
SCHEDULES = ("linear", "cosine", "constant_with_warmup")
# The settings that cannot change what is learnt, and so are in no fingerprint.
_NEUTRAL = ("checkpoint_seconds", "gradient_checkpointing")
Arguments = TypeVar("Arguments", bound=TrainingArguments)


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

    def __post_init__(self) -> None:
        if self.micro_batch and self.batch_size % self.micro_batch:
            raise LongtalkError(
                f"micro_batch={self.micro_batch} must divide batch_size={self.batch_size}."
            )

    def divisor(self, most: int) -> int:
        """The largest number of examples, up to `most`, that divides a batch."""
        return max(n for n in range(1, most + 1) if self.batch_size % n == 0)

    def arguments(
        self, kind: type[Arguments], folder: Path, device: str, micro_batch: int, **more: Any
    ) -> Arguments:
        """These settings as a library's `TrainingArguments`, with checkpoints in `folder`.

        `micro_batch` is the stage's own choice.
        """
        size = self.divisor(self.micro_batch or micro_batch)
        cuda = device.startswith(("cuda", "auto"))
        bfloat16 = cuda and torch.cuda.is_bf16_supported(False)
        recompute = self.gradient_checkpointing
        made = kind(
            str(folder),
            num_train_epochs=self.epochs,
            per_device_train_batch_size=size,
            gradient_accumulation_steps=self.batch_size // size,
            activation_checkpointing=device != "cpu" if recompute is None else recompute,
            learning_rate=self.learning_rate,
            lr_scheduler_type=self.schedule,
            warmup_steps=self.warmup,
            seed=self.seed,
            use_cpu=device == "cpu",
            bf16=bfloat16,
            fp16=cuda and not bfloat16,
            dataloader_pin_memory=cuda,
            remove_unused_columns=False,
            logging_steps=1,
            logging_nan_inf_filter=False,
            save_strategy="no",  # `_Watch` saves by the clock
            save_total_limit=2,
            disable_tqdm=True,
            report_to="none",
            **more,
        )
        # The libraries have no option for the device: they take the first GPU, and let each
        # further one enlarge the batch.
        made._n_gpu = min(made.n_gpu, 1)
        if device != "auto":
            made._setup_devices = made.distributed_state.device = torch.device(device)
        return made


def run_stage(
    folder: str | Path,
    training: Training,
    make_trainer: Callable[[Path, Training], Trainer],
    *,
    examples: list[Any],
    episodes: Iterable[Episode | Item | str],
    about: Mapping[str, Any],
) -> Path:
    """Train a model into `folder`, unless the one there came from the same examples and settings.

    `make_trainer` gets the folder for checkpoints, which a killed run resumes from, and the
    settings. `about` holds whatever else decides the result, and goes into the model's record. A
    model that is replaced is kept beside the folder, and comes back when its settings do.
    """
    folder = Path(folder).expanduser().resolve()
    chosen = {k: v for k, v in asdict(training).items() if k not in _NEUTRAL}
    fingerprint = digest(TRAINER_VERSION, chosen, dict(about), examples).hex()
    record = {"format": RECORD_FORMAT, "fingerprint": fingerprint, **about, "training": chosen}
    record |= {"examples": len(examples), **training_record(episodes)}
    # A second run that wants the same stage waits for it, and then finds it finished.
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if (earlier := read_record(folder).get("fingerprint")) == fingerprint:
            return folder
        if not examples:
            raise LongtalkError(f"There is nothing to train {folder.name} on.")
        if not earlier and (folder.is_file() or any(folder.glob("*"))):
            raise LongtalkError(f"{folder} holds something that longtalk did not train. Move it.")
        # A model is saved beside the folder and then renamed, so a kill at no point loses one.
        if not read_record(wanted := _beside(folder, fingerprint)):
            checkpoints = folder.with_name(f".{folder.name}.checkpoints") / fingerprint[:16]
            _train(partial(make_trainer, checkpoints), folder.name, training, wanted, record)
            shutil.rmtree(checkpoints, ignore_errors=True)
            with suppress(OSError):  # It may hold those of an unfinished run with other settings.
                checkpoints.parent.rmdir()
            gc.collect()  # A trainer's cycles would keep the weights in memory.
        if earlier:
            shutil.rmtree(aside := _beside(folder, earlier), ignore_errors=True)  # a copy of it
            folder.rename(aside)
            warn(f"{folder.name} came from other data or settings, and is kept as {aside.name}.")
        elif folder.exists():
            folder.rmdir()
        return wanted.rename(folder)


def _beside(folder: Path, fingerprint: str) -> Path:
    return folder.with_name(f"{folder.name}.earlier-{fingerprint[:8]}")


def _train(
    make_trainer: Callable[[Training], Trainer],
    name: str,
    training: Training,
    target: Path,
    record: dict[str, Any],
) -> None:
    """Train from the last checkpoint, again with smaller passes if memory runs out, and save."""
    while True:
        set_seed(training.seed)
        trainer = make_trainer(training)
        # Our losses are means over examples, which the trainer must average when it accumulates.
        trainer.model_accepts_loss_kwargs = False
        modules = trainer.model.modules()
        if not any(getattr(m, "supports_gradient_checkpointing", False) for m in modules):
            if training.gradient_checkpointing:
                raise LongtalkError(f"The model of {name} does not support gradient_checkpointing.")
            trainer.args.activation_checkpointing = False
        trainer.remove_callback(PrinterCallback)
        try:
            bar = tqdm(desc=f"Training {name}", unit="step", delay=2, leave=False)
            with bar, running(trainer.model):
                trainer.add_callback(_Watch(bar, training.checkpoint_seconds))
                trainer.train(resume_from_checkpoint=_latest(Path(trainer.args.output_dir)))
            trainer.control.should_save = True  # so that a failure from here on is one to save
            return _save(trainer, target, record)
        except (OSError, RuntimeError, MemoryError, SafetensorError) as error:
            if trainer.control.should_save:
                raise LongtalkError(
                    f"A checkpoint of {name} cannot be saved ({one_line(str(error)):.200}). Check "
                    "that its disk has space, then run again to go on from the last one."
                ) from error
            if not is_out_of_memory(error):
                raise
            if (size := trainer.args.per_device_train_batch_size) == 1:
                raise LongtalkError(
                    "Training runs out of memory with one example in a pass. Lower max_length or "
                    "the LoRA rank, set gradient_checkpointing, or use a smaller dtype or model."
                ) from error
        training = replace(training, micro_batch=training.divisor(size // 2))
        warn(f"Training ran out of memory; it goes on with {training.micro_batch} examples a pass.")
        del trainer
        gc.collect()


def _save(trainer: Trainer, target: Path, record: dict[str, Any]) -> None:
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    mixed = "bfloat16" if trainer.args.bf16 else "float16" if trainer.args.fp16 else None
    record = record | {"losses": losses, "mixed_precision": mixed}
    with replacing_folder(target) as new:
        trainer.model.save_pretrained(str(new))
        (new / "README.md").unlink(missing_ok=True)  # a generated card, mostly placeholders
        (new / RECORD).write_text(json.dumps(record, indent=1) + "\n")


def loss_curves(folders: Mapping[str, str | Path]) -> pd.DataFrame:
    """Each finished stage's training loss at each step."""
    return pd.DataFrame(
        {"condition": name, "step": step, "loss": loss}
        for name, folder in folders.items()
        for step, loss in enumerate(read_record(Path(folder))["losses"], start=1)
    )


def _latest(checkpoints: Path) -> str | None:
    """The last whole checkpoint. Its state is written last, so a kill leaves none, or half."""
    steps = {}
    for state in checkpoints.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            steps[json.loads(state.read_text())["global_step"]] = str(state.parent)
    return steps[max(steps)] if steps else None


class _Watch(TrainerCallback):
    """Shows progress, saves by the clock, and stops at a loss that is not finite."""

    def __init__(self, bar: tqdm, seconds: float) -> None:
        self._bar, self._seconds, self._saved = bar, seconds, time.monotonic()

    def on_step_end(self, args: object, state: Any, control: Any, **_: object) -> None:
        self._bar.total = state.max_steps
        self._bar.update(state.global_step - self._bar.n)
        if time.monotonic() - self._saved >= self._seconds:
            control.should_save, self._saved = True, time.monotonic()

    def on_log(self, args: object, state: Any, control: object, **more: Any) -> None:
        if not math.isfinite(loss := more["logs"].get("loss", 0)):
            raise LongtalkError("The loss is not finite. Lower learning_rate.")
        self._bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
