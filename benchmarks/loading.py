"""CPU time and peak memory of loading a table of utterances, each file in a process of its own."""

import argparse
import csv
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import longtalk as lt

WORDS = ["the", "garden", "was", "lovely,", "and", "we", "talked", "about", "it", "café", "🙂"]


def rows(n: int, spelling: str) -> Iterator[dict[str, str]]:
    """Episodes of 1,000 utterances of 20 words. Times alone mark the sessions, the dearer way."""
    rng, now = random.Random(0), datetime(2020, 1, 1)
    for number in range(n):
        now += timedelta(hours=7 * (number % 25 == 0), seconds=rng.randint(1, 60))
        yield {
            "episode": f"pair-{number // 1000}",
            "time": now.strftime(spelling),
            "speaker": ("Ann", "Bob")[number % 2],
            "text": " ".join(rng.choices(WORDS, k=20)),
        }


def write(path: Path, n: int) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, ["episode", "time", "speaker", "text"])
            writer.writeheader()
            writer.writerows(rows(n, "%m/%d/%Y %I:%M:%S %p"))  # as a spreadsheet spells it
        else:
            lines = (json.dumps(row, ensure_ascii=False) for row in rows(n, "%Y-%m-%dT%H:%M:%SZ"))
            file.writelines(f"{line}\n" for line in lines)


def measure(path: Path) -> None:
    episodes = lt.load(path)
    seconds = time.process_time()  # with the imports
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(
        f"{path.suffix}, {path.stat().st_size / 1e6:.0f} MB, "
        f"{sum(len(episode.utterances) for episode in episodes):,} utterances: "
        f"{seconds:.1f} s of CPU, peak memory {peak / 1e9:.2f} GB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, default=1_000_000)
    parser.add_argument("--file", type=Path, help="measure this file instead")
    arguments = parser.parse_args()
    if arguments.file:
        return measure(arguments.file)
    with tempfile.TemporaryDirectory() as folder:
        for path in (Path(folder, "talk.csv"), Path(folder, "talk.jsonl")):
            write(path, arguments.utterances)
            subprocess.run([sys.executable, __file__, "--file", path], check=True)


if __name__ == "__main__":
    main()
