"""What run.json says of a run: what it was given and ran on, or the run that it replays."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import MutableMapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from longtalk import corpora, files
from longtalk.errors import LongtalkError
from longtalk.lm.cache import digest
from longtalk.records import parameters
from longtalk.records.folders import FORMAT, Outcome, read_record
from longtalk.records.notebook import RunningNotebook
from longtalk.records.privacy import HIDDEN, PRIVATE_CORPUS, Privacy

_OF_THE_MEASURING = ("started", "seconds", "commit", "packages", "hardware", "warnings", "notes")


class RunRecord:
    """Gathers the facts of one run, and words them so that they can be published."""

    def __init__(
        self, outcome: Outcome, notebook: RunningNotebook, namespace: MutableMapping[str, Any]
    ) -> None:
        self._outcome, self._notebook, self._namespace = outcome, notebook, namespace
        self._names = parameters.names_in(notebook.history, namespace)
        self._facts: dict[str, Any] = {"corpora": [], "models": [], "plugins": [], "failed": []}
        self.privacy, self._commit = Privacy(notebook.history), commit()
        self.named_models: list[str] = []
        self.results: list[dict[str, Any]] = []
        self.origin: Path | None = None
        """The folder whose rows are replayed."""
        self.replaced: list[str] = []
        """Each `name = value` in which that run's parameters differ from the notebook's."""
        namespace.update({name: parameters.located(name, namespace[name]) for name in self._names})
        if namespace.get("replay"):
            self._take_over(parameters.replayed_folder(namespace["replay"], outcome.notebook))
        self._parameters = self._values()

    def hear(self, kind: str, details: Any) -> None:
        """Take in what the library announces: see `usage`."""
        if kind in ("published", "episodes"):
            if not self.privacy.learn(details, published=kind == "published"):
                return
            name = details[0].corpus if kind == "published" else PRIVATE_CORPUS
            questions = [list(map(repr, episode.questions)) for episode in details]
            kind, details = "corpora", {"name": name, "checksum": corpora.checksum(details)}
            details |= {"questions": digest(questions).hex()} if any(questions) else {}
        elif kind == "failures":
            self._outcome.failures[details["condition"]] = details["error"]
            kind, details = "failed", details["condition"]
        if details not in self._facts[kind]:
            self._facts[kind].append(details)

    def changed_parameter(self) -> str:
        """A sentence on a parameter that has another value than when the run began, if any."""
        now = self._values()
        changed = [name for name, value in self._parameters.items() if now.get(name) != value]
        return f"The parameter {changed[0]} was changed after the set-up." if changed else ""

    def stamp(self, size: str, models: Sequence[str] | None) -> str:
        """The sample's size, the corpus, the models and any stand-in, as they follow a caption."""
        models = [models] if isinstance(models, str) else models
        corpus = [corpora.label(corpus["name"]) for corpus in self._facts["corpora"][:1]]
        parts = [size, *corpus, *(self.named_models if models is None else models)]
        parts += [model.get("stand_in", "") for model in self._facts["models"]]
        return " · ".join(dict.fromkeys(filter(None, self.public(parts))))

    def public(self, value: Any) -> Any:
        """A text, or a list or dict of them, without paths, addresses and private names."""
        return self.privacy.record(value, self._parameters)

    def as_json(self, notes: list[str], seconds: float) -> dict[str, Any]:
        """The content of run.json."""
        outcome, given = self._outcome, {k: v for k, v in self._parameters.items() if k != "out"}
        # A store's error may quote any corpus, and any warning a private one.
        errors = [" ".join(error.split()) for error in outcome.failures.values()]
        warnings = [text for text in outcome.warnings if not any(e in text for e in errors)]
        if self.privacy.aliases:
            warnings, notes = ["See the report for the warnings."] * bool(outcome.warnings), []
            given |= {"data": PRIVATE_CORPUS} if given.get("data") else {}
            for option in {"chats", "columns", "questions"}.intersection(given.get("reader") or ()):
                given["reader"] = given["reader"] | {option: HIDDEN}
        if self.origin:
            output = {name: given[name] for name in parameters.OF_THE_OUTPUT if name in given}
            given = self._measured_with | output | {"replay": self._facts["replay"]["folder"]}
        return {
            "format": FORMAT,
            "notebook": outcome.notebook,
            "question": self._notebook.question,
            "status": outcome.status,
            "started": outcome.started,
            "seconds": round(seconds, 1),
            "seed": given.get("seed", 0),
            "commit": self._commit,
            **self.public({"reason": outcome.reason, "parameters": given}),
            "named_models": self.public(self.named_models),
            **self.public({"warnings": warnings, "notes": notes}),
            **{k: v if k == "replay" else self.public(v) for k, v in self._facts.items()},
            **_environment(),
            "results": [
                {k: v if k in ("kind", "name") else self.public(v) for k, v in result.items()}
                for result in self.results
            ],
        }

    def _values(self) -> dict[str, Any]:
        return parameters.as_plain_data({name: self._namespace.get(name) for name in self._names})

    def _take_over(self, folder: Path) -> None:
        """Make this a replay, whose parameters, corpora and models are those that made the rows."""
        origin = read_record(folder / "run.json")
        if not any(folder.glob("rows/*.parquet")):
            raise LongtalkError(f"{folder} has no rows to replay. {origin.get('reason', '')}")
        self.origin, self._namespace["replay"] = folder, str(folder)
        self._measured_with: dict[str, Any] = origin["parameters"]
        for name, ours in self._values().items():
            theirs = self._measured_with.get(name, ours)
            if theirs != ours and name not in parameters.OF_THE_OUTPUT:
                self._namespace[name] = theirs
                self.replaced.append(f"{name} = {theirs!r}")
        self._facts = {kind: origin.get(kind, []) for kind in self._facts}
        # A replay of a replay still names the run that measured.
        self._facts["replay"] = origin.get("replay") or {
            "folder": f"{folder.parent.name}/{folder.name}",
            **{key: origin.get(key) for key in _OF_THE_MEASURING},
        }
        # Release 0.2 named the models in each figure's stamp only, after the corpus.
        stamp = next((r["stamp"] for r in origin["results"] if r["kind"] == "figure"), "")
        opened = {model["name"] for model in origin["models"]}
        older = [part for part in stamp.split(" · ") if part in opened]
        self.named_models = origin.get("named_models", older)


def _environment() -> dict[str, Any]:
    """The packages and the hardware."""
    required = ["longtalk", *(metadata.requires("longtalk") or [])]
    names = (re.split(r"[^\w.-]", line)[0] for line in required if "extra" not in line)
    packages = {name: one.version for name in names for one in metadata.distributions(name=name)}
    info, torch = Path("/proc/cpuinfo"), sys.modules.get("torch")
    processor = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    gpus = range(torch.cuda.device_count() if torch and torch.cuda.is_initialized() else 0)
    return {
        "packages": {"python": platform.python_version(), **packages},
        "hardware": {
            "system": platform.system(),
            "processor": processor[1] if processor else platform.machine(),
            "cores": os.cpu_count(),
            "threads": torch.get_num_threads() if torch else None,
            "gpus": [torch.cuda.get_device_name(gpu) for gpu in gpus] if torch else [],
        },
    }


def commit() -> str | None:
    """The checkout's commit, with `-dirty` after it if anything but figures/ has changed."""
    root = files.checkout()
    if root is None or not (root / ".git").exists():
        return None
    git = ["git", "--no-optional-locks"]
    status = ["status", "--porcelain", "--", ".", ":(exclude)figures"]
    try:
        head, dirty = (
            subprocess.run(git + words, cwd=root, capture_output=True, text=True, check=True).stdout
            for words in (["rev-parse", "HEAD"], status)
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return head.strip() + ("-dirty" if dirty else "")
