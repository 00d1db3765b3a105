"""longtalk's speed and memory, beside its peers and release 0.2.0. Run it on an idle machine.

Each side of a row has a process of its own. They take turns, so that a drift in the machine's speed
falls on all alike, and they must compute the same thing. The results are saved after every row.
"""

import argparse
import math
import os
import pickle
import platform
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import workloads

import longtalk as lt
from longtalk.files import corpus_folders, replace_text

HERE = Path(__file__).resolve().parent
OURS, RELEASE, RELEASE_COMMIT = "longtalk", "release 0.2.0", "3c0c274"
MODEL, ENCODER = "HuggingFaceTB/SmolLM2-135M", "sentence-transformers/all-MiniLM-L6-v2"
NEAR_THE_LIMIT = 0.8
"""At this share of the machine's matrix or memory rate, to be level with the other side will do."""
TOLERANCE = 0.002
"""Two sides may differ by this much: each is within 0.001 nats of a plain forward pass."""
LINEAR = 13
"""Ten times the size may take this many times as long: sorting and the caches add a little."""


class Target(NamedTuple):
    words: str
    is_met: Callable[[Any], bool]
    """It is given the line's medians: see `summary`."""


def faster(times: float) -> Target:
    return Target(
        f"{times:g} times as fast" if times > 1 else "no slower",
        lambda line: line.ratio >= (1 if line.share >= NEAR_THE_LIMIT else times),
    )


def at_most(times: float) -> Target:
    return Target(f"at most {times:g} times as long", lambda line: 1 / line.ratio <= times)


def memory(times: float) -> Target:
    return Target(f"{times:g} times the memory", lambda line: line.gb <= times * line.their_gb)


UNDER_4_GB = Target("under 4 GB", lambda line: line.gb < 4)
WITHIN_A_SECOND = Target("within 1 s", lambda line: line.seconds <= 1)
NOTHING_AGAIN = Target("nothing embedded", lambda line: line.computed == 0)
GROWTH = {"a tenth of that": [at_most(LINEAR), memory(10)]}


class Row(NamedTuple):
    title: str
    targets: dict[str, list[Target]]
    """By the side that longtalk is set beside."""
    rounds: int = 3
    fresh: bool = False
    """Each round has new processes, since what the last one indexed would be remembered."""


ROWS = {
    "unrelated": Row("Pairs that share nothing", {RELEASE: [faster(1.4)], "lm-eval": [faster(1)]}),
    "session": Row("A shared session", {RELEASE: [faster(1.4)], "lm-eval": [faster(1)]}),
    "busy": Row("Scoring beside a busy process", {"alone": [at_most(2)]}),
    "generate": Row("Generating for 32 prompts", {"transformers": [faster(3)]}),
    "generate-one": Row("Generating for one prompt", {"transformers": [faster(2)]}),
    "embed": Row("Embedding", {"sentence-transformers": [faster(2)]}),
    "lora": Row("A LoRA step", {"peft": [faster(2)]}),
    "bm25": Row(
        "BM25 for 20 replies of a 100,000-message chat, with placebos",
        {RELEASE: [faster(5), memory(0.5)]},
        rounds=1,
    ),
    "loading": Row("Loading 200,000 utterances", GROWTH),
    "retrieval": Row("BM25 in a chat of 100,000 messages", GROWTH, fresh=True),
    "placebos": Row("Placebos for 2,000 episodes", GROWTH, fresh=True),
    "statistics": Row("Statistics of 100,000 rows", GROWTH),
    "chat-reply": Row("A reply begins, after 1,000 sessions", {"10 sessions": [WITHIN_A_SECOND]}),
    "chat-resume": Row("Resuming that chat", {"10 sessions": [NOTHING_AGAIN]}),
    "chat-save": Row("Saving a turn of it", {"10 sessions": [at_most(1.5)]}),
    "default": Row("The default run, with an empty cache", {RELEASE: [faster(2), UNDER_4_GB]}, 1),
    "cached": Row("The default run, from the cache", {RELEASE: [faster(3)]}, 1),
    "02": Row("`02_pi_histograms` alone", {RELEASE: [faster(2)]}, 1),
    "15": Row("`15_leaderboard` alone", {RELEASE: [faster(2)]}, 1),
    "07": Row("`07_response_models`", {RELEASE: [faster(2)]}, 1),
}
Side = tuple[str, dict[str, Any]]
"""The name of a function in `sides.py`, and its arguments."""


@dataclass
class Inputs:
    """What the rows work on. All sides get the same texts, which are chosen here."""

    episodes: Sequence[lt.Episode]
    model: str = MODEL
    dtype: str = "float32"
    session: int = 4
    seed: int = 0
    batch_size: int = 4
    """lm-eval's, in requests. On a CPU, 4 was faster than 1 and 16."""
    shares: bool = True
    """Whether to find the scorer's share of the matrix rate."""
    encoder: str = ENCODER
    scale: float = 1
    folder: Path = Path()
    """For the runs and the chats."""
    flags: list[str] = field(default_factory=list)
    """For `longtalk run`."""

    def size(self, usual: int, least: int = 2) -> int:
        return max(least, round(usual * self.scale))

    def sides(self, row: str) -> tuple[int, list[Side]]:
        """The row's size, and its sides: longtalk's, and then one for each of its targets."""
        lm, rng = {"model": self.model, "dtype": self.dtype}, random.Random(self.seed)
        texts = list(dict.fromkeys(u.text for e in self.episodes for u in e.utterances))
        words = {"words": " ".join(texts).split()}

        def scoring(pairs: workloads.Pairs) -> tuple[int, list[Side]]:
            given = lm | {"pairs": pairs}
            peer = "score_by_lm_eval", given | {"batch_size": self.batch_size}
            return len(pairs), [("score", given | {"count": self.shares}), ("score", given), peer]

        def beside(ours: str, theirs: str, n: int, **given: object) -> tuple[int, list[Side]]:
            return n, [(ours, given), (theirs, given)]

        def two_sizes(name: str, key: str, sizes: list[int], given: dict) -> tuple[int, list[Side]]:
            return sizes[0], [(name, given | {key: n}) for n in sizes]

        def growth(name: str, key: str, n: int, least: int, given: dict) -> tuple[int, list[Side]]:
            small = self.size(n // 10, least)
            return two_sizes(name, key, [10 * small, small], given)

        def chat(name: str, **more: object) -> tuple[int, list[Side]]:
            given = words | {"folder": self.folder / "chats"} | more
            return two_sizes(name, "sessions", [self.size(1000, 20), 10], given)

        match row:
            case "unrelated":
                return scoring(workloads.unrelated(self.episodes, self.size(120), self.seed))
            case "session":
                pairs = workloads.session(self.episodes, self.session, n_turns=3)
                return scoring(pairs[: self.size(len(pairs))])
            case "busy":
                pairs = workloads.unrelated(self.episodes, self.size(20), self.seed)
                return beside("score_beside_a_busy_process", "score", len(pairs), **lm, pairs=pairs)
            case "generate" | "generate-one":
                n, tokens = (self.size(32), 32) if row == "generate" else (1, 64)
                prompts = list(dict(workloads.replies(self.episodes, n, self.seed)))
                given = lm | {"prompts": prompts, "tokens": tokens}
                return beside("generate", "generate_by_transformers", n, **given)
            case "embed":
                chosen = rng.sample(texts, min(self.size(1000), len(texts)))
                given = {"encoder": self.encoder, "texts": chosen}
                return beside("embed", "embed_by_sentence_transformers", len(chosen), **given)
            case "lora":
                pairs = workloads.replies(self.episodes, self.size(8), self.seed)
                given = lm | {"pairs": pairs, "steps": 3}
                return beside("lora_step", "lora_step_by_peft", len(pairs), **given)
            case "bm25":
                n = self.size(100_000, 100)
                return beside("retrieve", "retrieve", n, **words, messages=n)
            case "loading":
                return growth("load", "utterances", 200_000, 100, words)
            case "retrieval":
                return growth("retrieve", "messages", 100_000, 100, words)
            case "placebos":
                return growth("placebos", "episodes", 2000, 5, words)
            case "statistics":
                return growth("compare", "items", 10_000, 100, {})
            case "chat-reply":
                return chat("first_word", **lm)
            case "chat-resume":
                return chat("resume")
            case "chat-save":
                return chat("save_a_turn")
        whole = row in ("default", "cached")
        given = {
            "arguments": self.flags if whole else [row, *self.flags],
            "cached": row == "cached",
        }
        folders = (self.folder / ("default" if whole else row) / s for s in ("ours", "release"))
        return 1, [("notebooks", given | {"folder": folder}) for folder in folders]


@contextmanager
def process(side: Side, lib: Path) -> Iterator[Callable[[], dict[str, Any]]]:
    """A function that runs the side once, in a process that has the longtalk in `lib`."""
    path = os.pathsep.join(filter(None, [str(lib), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"PYTHONPATH": path, "TQDM_DISABLE": "1", "PYTHONWARNINGS": "ignore"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, HERE / "sides.py"], env=env, **pipes) as child:

        def run() -> dict[str, Any]:
            try:
                pickle.dump(side, child.stdin)
                child.stdin.flush()
                found = pickle.load(child.stdout)
            except (EOFError, BrokenPipeError):
                raise lt.LongtalkError(f"The side {side[0]} failed; its error is above.") from None
            if not Path(found["longtalk"]).is_relative_to(lib):
                raise lt.LongtalkError(f"{lib} holds no longtalk.")
            return found

        yield run


def gap(ours: Any, theirs: Any) -> float:
    """The most by which two sides' values differ, over the keys that both have. Texts: 0 or 1."""
    if isinstance(ours, dict):
        gaps = {key: gap(ours[key], theirs[key]) for key in ours if key in theirs}
        for key in [key for key in gaps if gaps[key] > TOLERANCE][:10]:
            print(f"The sides differ at {key}: {ours[key]!r}, {theirs[key]!r}", file=sys.stderr)
        return max(gaps.values(), default=math.inf)
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if not ours.size or ours.shape != theirs.shape:
        return math.inf
    gaps = ours != theirs if ours.dtype.kind == "U" else abs(ours - theirs)
    return float(np.nan_to_num(gaps.max(), nan=math.inf))


def measure(
    row: str, inputs: Inputs, rounds: int | None = None, release: Path | None = None
) -> pd.DataFrame:
    """A line for each side and round of one of `ROWS`. Without a `release`, that side is left out.

    `difference` is a side's `gap` to longtalk, and `share` its part of the machine's rate.
    """
    (n, listed), ours = inputs.sides(row), Path(lt.__file__).parents[1]
    libs = dict.fromkeys([OURS, *ROWS[row].targets], ours)
    sides = dict(zip(libs, listed, strict=True))
    if RELEASE in libs:
        libs[RELEASE] = release / "lib" if release else None
    lines, running = [], {}
    with ExitStack() as stack, process(("rates", {}), ours) as rates:
        for repeat in range(rounds or ROWS[row].rounds):
            if ROWS[row].fresh or not running:
                stack.close()
                chosen = [name for name in sides if libs[name]]
                running = {
                    name: stack.enter_context(process(sides[name], libs[name])) for name in chosen
                }
            found = {name: run() for name, run in running.items()}
            # The work that is needed is the same for every side, so one of them counts it.
            needs = {k: own[k] for own in found.values() for k in ("flop", "bytes") if own.get(k)}
            limits = rates() if needs else {}
            least = max((needs[kind] / limits[kind] for kind in needs), default=math.nan)
            for name, own in found.items():
                # Two sizes of BM25 or of placebos recall from other pasts.
                alike = row not in ("retrieval", "placebos")
                lines.append(
                    {"workload": row, "condition": name, "repeat": repeat, "n": n}
                    | {"seconds": own["seconds"], "peak_gb": own["peak"] / 1e9}
                    | {"difference": gap(found[OURS]["value"], own["value"]) if alike else math.nan}
                    | {"share": least / own["seconds"], "limit": next(iter(needs), "")}
                    | {"gflops": limits.get("flop", math.nan) / 1e9}
                    | {"gb_per_s": limits.get("bytes", math.nan) / 1e9}
                    | {"computed": own.get("computed", math.nan)}
                )
    return pd.DataFrame(lines)


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """For each row and other side, the medians of the rounds, and the most memory in any.

    `ratio` is how many times as fast longtalk was, and `low` and `high` are its range.
    """
    ours = results[results["condition"] == OURS].drop(columns=["condition", "difference"])
    theirs = results.loc[results["condition"] != OURS]
    theirs = theirs[["workload", "condition", "repeat", "seconds", "peak_gb", "difference"]]
    both = theirs.merge(ours, on=["workload", "repeat"], suffixes=("_of_theirs", ""))
    both["ratio"] = both["seconds_of_theirs"] / both["seconds"]
    return both.groupby(["workload", "condition"], sort=False, as_index=False).agg(
        n=("n", "first"),
        seconds=("seconds", "median"),
        their_seconds=("seconds_of_theirs", "median"),
        ratio=("ratio", "median"),
        low=("ratio", "min"),
        high=("ratio", "max"),
        gb=("peak_gb", "max"),
        their_gb=("peak_gb_of_theirs", "max"),
        difference=("difference", "max"),
        share=("share", "median"),
        limit=("limit", "first"),
        computed=("computed", "max"),
    )


def table(results: pd.DataFrame) -> str:
    """In Markdown, as docs/performance.md has it."""
    head = "Work | Beside | Time | Its time | Ratio | Share of the limit | Peak GB | Target | Met"
    lines = [f"| {head} |", "|---" * len(head.split("|")) + "|"]
    for line in summary(results).itertuples():
        targets = ROWS[line.workload].targets[line.condition]
        verdict = "Yes" if all(target.is_met(line) for target in targets) else "**No**"
        if line.difference > TOLERANCE:
            verdict = f"**The results differ by {line.difference:.2g}**"
        low, ratio, high, kind = line.low, line.ratio, line.high, "fast"
        if line.condition in ("alone", "10 sessions", *GROWTH):
            low, ratio, high, kind = 1 / high, 1 / ratio, 1 / low, "long"
        spread = f" ({low:.3g} to {high:.3g})" if low < high else ""
        rate = {"flop": "matrix", "bytes": "memory"}.get(line.limit)
        cells = [
            ROWS[line.workload].title,
            line.condition,
            *(
                f"{t:.0f} s" if t >= 100 else f"{t:.3g} s"
                for t in (line.seconds, line.their_seconds)
            ),
            f"{ratio:.3g}{spread} times as {kind}",
            f"{line.share:.0%} of {rate}" if rate else "",
            f"{line.gb:.2f}, {line.their_gb:.2f}",
            ", ".join(target.words for target in targets),
            verdict,
        ]
        lines.append(f"| {' | '.join(cells)} |")
    setting = "; ".join(results["setting"].unique())
    rates = results[["gflops", "gb_per_s"]].median()
    limits = " Its limits were {:.0f} GFLOP/s and {:.0f} GB/s.".format(*rates)
    return "\n".join([*lines, "", f"{setting}.{limits if rates.notna().all() else ''}"])


def machine() -> str:
    name = platform.processor() or platform.machine()
    with suppress(OSError, KeyError):  # Only Linux has this file, and only x86 these entries.
        first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
        cpu = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in first)}
        name = f"{cpu['model name']} (family {cpu['cpu family']}, model {cpu['model']})"
    return f"{os.cpu_count()} cores of {name}"


def git(*arguments: object) -> str:
    done = subprocess.run(["git", *map(str, arguments)], cwd=HERE, capture_output=True, text=True)
    return "" if done.returncode else done.stdout.strip() or "done"


def checkout_of_release(folder: Path) -> Path:
    if not (release := folder / RELEASE_COMMIT).exists():
        archive = folder / "release.tar"
        if not git("-C", HERE.parent, "archive", "--output", archive, RELEASE_COMMIT):
            raise SystemExit(f"git has no commit {RELEASE_COMMIT} here. Give its --release folder.")
        shutil.unpack_archive(archive, unfinished := folder / "unfinished", filter="data")
        unfinished.rename(release)
    return release


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help=f"by default all: {', '.join(ROWS)}")
    add("--resume", action="store_true", help="leave out the rows that the results have")
    add("--table", action="store_true", help="only print the results' table")
    add("--results", type=Path, default=HERE / "results.csv")
    add("--release", type=Path, help=f"a checkout of {RELEASE_COMMIT}; by default made with git")
    add("--folder", type=Path, default=HERE.parent / "runs/benchmark", help="for its runs")
    add("--rounds", type=int, help="by default 3, and 1 for the slow rows")
    add("--data", help="by default LoCoMo")
    add("--model", help=f"by default {MODEL}")
    add("--encoder", default=ENCODER)
    add("--scale", type=float, default=1, help="of every size but the notebooks', for a trial")
    options = parser.parse_args()
    if wrong := [row for row in options.rows if row not in ROWS]:
        parser.error(f"there is no row {wrong[0]!r}. Choose from {', '.join(ROWS)}")
    if options.scale <= 0 or (options.rounds is not None and options.rounds < 1):
        parser.error("--scale and --rounds must be above 0")
    done = {}
    if options.results.exists():
        saved = pd.read_csv(options.results, dtype={"workload": str})
        done = dict(list(saved.groupby("workload")))
    rows = [row for row in options.rows or ROWS if not (options.resume and row in done)]
    rows, failed = [] if options.table else rows, []

    if rows:
        # Every side gets all cores and this process's corpora, and no cluster.
        for name in ("OMP_NUM_THREADS", "OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "LONGTALK_SCHEDULER"):
            os.environ.pop(name, None)
        os.environ |= {"LONGTALK_DATA": str(corpus_folders()[0].resolve())}
        os.environ |= {"LONGTALK_DEVICE": "cpu"}
        folder = options.folder.resolve()
        shutil.rmtree(folder / "chats", ignore_errors=True)
        (folder / "chats").mkdir(parents=True)
        data, model = (_absolute(given) for given in (options.data, options.model))
        flags = [*(["--data", data] if data else []), *(["--model", model] if model else [])]
        inputs = Inputs(lt.load(data or "locomo"), model or MODEL, encoder=options.encoder)
        inputs.scale, inputs.folder, inputs.flags = options.scale, folder, flags
        scaled = f", at {options.scale:g} of the sizes" if options.scale != 1 else ""
        setting = f"{Path(inputs.model).name} in float32{scaled}, on {machine()}"
        facts = {"setting": setting, "commit": git("describe", "--always", "--dirty")}
    for row in rows:
        start, release = time.monotonic(), None
        if RELEASE in ROWS[row].targets:
            release = (options.release or checkout_of_release(folder)).resolve()
        try:
            done[row] = measure(row, inputs, options.rounds, release)
        except lt.LongtalkError as error:
            failed.append(f"{row}: {error}")
            continue
        done[row] = done[row].assign(**facts, date=date.today())
        results = pd.concat(done[name] for name in ROWS if name in done)
        replace_text(options.results, results.to_csv(index=False, float_format="%.5g"))
        shown = table(done[row]).splitlines()[2:-2]
        print(f"{row}, after {time.monotonic() - start:.0f} s:", *shown, sep="\n", file=sys.stderr)
    if done:
        print(table(pd.read_csv(options.results, dtype={"workload": str})))
    sys.exit("\n".join(failed) or None)


def _absolute(name: str | None) -> str | None:
    """A notebook runs in another folder."""
    return str(Path(name).resolve()) if name and Path(name).exists() else name


if __name__ == "__main__":
    main()
