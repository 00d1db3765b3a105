"""The `paper` profile's training stages, in Japanese, with stand-ins for its models and corpus."""

import json
import random

import pandas as pd
import yaml

from command import run
from longtalk.files import bundled
from published import record

WORDS = (
    ["昨日は", "今朝は", "週末は", "去年は", "夜は"],
    ["友達と", "一人で", "家族と", "犬と", "先生と"],
    ["公園で", "駅で", "海で", "家で", "山で"],
    ["走りました。", "歌いました。", "食べました。", "本を読みました。", "休みました。"],
)


def write_corpus(folder):
    """Ten pairs' chats in RealPersonaChat's format, drawn by lot."""
    folder.mkdir()
    rng = random.Random(0)
    for number in range(30):
        pair = [f"A{number // 3}", f"B{number // 3}"]
        lines = [
            {
                "interlocutor_id": pair[place % 2],
                "text": "".join(map(rng.choice, WORDS)),
                "timestamp": f"2023-01-{number + 1:02}T10:0{place}:00",
            }
            for place in range(8)
        ]
        dialogue = {"dialogue_id": number, "interlocutors": pair, "utterances": lines}
        (folder / f"{number}.json").write_text(json.dumps(dialogue))


def test_the_whole_chain_runs_in_japanese(tmp_path, tiny_model, tiny_encoder):
    write_corpus(tmp_path / "chats")
    paper = yaml.safe_load(bundled("notebooks/profiles/paper.yaml").read_text())["08_pi_retriever"]
    kept = ["retriever_training", "response_training", "lora", "last_session", "pool_size"]
    settings = {name: paper[name] for name in kept} | {"max_tokens": 4, "n_seeds": 1}
    settings |= {"data": "chats", "model": str(tiny_model("llama")), "encoder": tiny_encoder}
    settings |= dict.fromkeys(["n_triplets", "n_train", "n_pools", "n_wide"], 8)
    settings |= {"n_replies": 4, "n_test": 4, "n_control": 4}
    folder = run(tmp_path, {"all": settings}, "8") / "08_pi_retriever"

    assert len(pd.read_csv(folder / "claims.csv").dropna(subset="verdict")) == 10
    assert record(folder)["status"] == "finished"
    assert "Japanese" not in (tmp_path / "runs/tiny/report.html").read_text("utf-8")
    rows = pd.read_parquet(tmp_path / "runs/tiny/rows/08_pi_retriever/pi.parquet")
    assert rows["prompt"].str.contains("の会話").all()
    stage = json.loads((tmp_path / "runs/tiny/adapters/proposed/longtalk.json").read_bytes())
    assert paper["response_training"].items() <= stage["training"].items()
