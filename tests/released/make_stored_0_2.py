"""Writes stored_0_2/. Only release 0.2.0 may run it, or the files would prove nothing.

From a checkout of 3c0c274: PYTHONPATH=lib python <this folder>/make_stored_0_2.py
"""

import csv
import shutil
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

import longtalk as lt
from longtalk.analysis.ratings import write_sheets
from longtalk.dialogue import Memory
from longtalk.errors import warn
from longtalk.lm.training.lora import Lora, train_adapter
from longtalk.lm.training.stages import Training
from longtalk.memory import Bank, Decision
from longtalk.report import plots
from longtalk.retrieval.dense import Dense

STORED = Path(__file__).resolve().with_name("stored_0_2")
PYTHIA, REVISION = "EleutherAI/pythia-70m", "a39f36b100fe8a5377810d56c3f4789b9c53ac42"
PAIR = "Ann: Where is the kite?\nBob:", " In the shed."


def pythia(cache):
    return lt.LanguageModel(PYTHIA, revision=REVISION, device="cpu", cache=cache)


def cache_and_adapter():
    lm = pythia(STORED / "results.sqlite")
    print(lm.token_logprobs([PAIR]), lm.generate([PAIR[0]], lt.Decoding(max_tokens=8)))
    print(Dense(cache=STORED / "results.sqlite").embed([PAIR[1]], query=False)[0, :3])
    training = Training(epochs=2, batch_size=1, learning_rate=0.01, max_length=32, warmup=0)
    lora = Lora(rank=1, targets=["dense"])
    tuned = train_adapter(lm, [PAIR], STORED / "adapter", training, lora, episodes=["shed"])
    print(tuned.token_logprobs([PAIR]))


def bank():
    first = [(Memory("Ann lives in Oslo.", "persona", "Ann", ("D1:1",)), Decision("add"))]
    second = [
        (Memory("Ann moved.", "persona", "Ann"), Decision("revise", 0, "Ann lives in Tromsø.")),
        (Memory("Bob says hello.", "personal_event", "Bob"), Decision("prune")),
    ]
    may, june = datetime(2023, 5, 8, 13, 56), datetime(2023, 6, 1)
    Bank().after(1, first, may).after(2, second, june).save(STORED / "bank.json")


def study():
    marks = {"Bob: Hello.\nAnn: Hello.": 1, "Bob: How is Tromsø?\nAnn: Cold.": 3}
    table = pd.DataFrame({"condition": ["no_shared", "episode"], "generated": list(marks)})
    table = table.assign(episode="shed", session=3, reply="S3", context="Ann: I am back.")
    folder = write_sheets(table, STORED, "kim_self_chats", 1, seed=7, sources=["made up"])
    sheet = folder.rename(STORED / "study") / "sheets" / "rater_1.csv"
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    filled = [[*row[:3], *[marks[row[2]]] * (len(header) - 3)] for row in rows]
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([header, *filled])


def run():
    run = lt.Run("my_analysis", {"data": "sample", "seed": 3, "profile": "quick", "out": STORED})
    episodes, lm = run.load("sample"), run.use(pythia(False))
    rows = lt.measure(episodes, lm, ["bm25"], n=4, budget=32, max_context=1)
    numbers = lt.compare(rows)
    warn("This is only a trial.")
    run.rows("overall", rows)
    run.figure("mean_pi", plots.intervals(numbers), numbers, caption="Mean PI.", n=4)
    run.table("overall", numbers, caption="All conditions.")
    run.summarise("overall", numbers)
    run.answer("Four replies settle nothing.")
    run.finding("BM25 was measured.")
    run.example(SimpleNamespace(_repr_html_=lambda: "<b>Ann: Hello.</b>"), caption="One line.")
    run.finish()
    shutil.rmtree(STORED / "runs/quick/rows")  # The same format, but it quotes the corpus.


if __name__ == "__main__":
    shutil.rmtree(STORED, ignore_errors=True)
    STORED.mkdir()
    for write in (run, cache_and_adapter, bank, study):
        write()
    for lock in STORED.rglob(".*.lock"):
        lock.unlink()
