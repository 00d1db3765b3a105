import json
import shutil
from dataclasses import replace

import pytest

import longtalk as lt
from longtalk.core import System
from longtalk.lm.lora import train_adapter
from longtalk.lm.training import Training
from longtalk.retrieval.dense import Dense
from longtalk.retrieval.training import train_keynext
from made_up import numbered

pytestmark = pytest.mark.filterwarnings("ignore:Where there are fewer")
EPISODES = [numbered(f"e{i}", 4, 4) for i in range(4)]
STEP = Training(epochs=1, batch_size=2, learning_rate=1e-3, max_length=64)


@pytest.fixture(scope="module")
def adapter(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapters") / "mine"
    train_adapter(tiny, [("Ann:", " e0s2u0")] * 2, folder, STEP, episodes=EPISODES[0].replies())
    return folder


@pytest.fixture(scope="module")
def retriever(tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("retrievers") / "mine"
    train_keynext(EPISODES[:1], lt.retrieval.Dense(tiny_encoder), folder, STEP, 2)
    return folder


class Wrapper:
    def __init__(self, folder):
        self.inner = Dense(str(folder))

    def scores(self, context, candidates):
        return self.inner.scores(context, candidates)


@pytest.mark.parametrize("role", ["lm", "baseline", "system", "folder", "encoder", "wrapped"])
def test_training_episodes_are_left_out_under_any_id(tiny, adapter, retriever, role):
    trained = lt.LanguageModel(adapter)
    arguments = {"lm": tiny, "conditions": ["recent"]} | {
        "lm": {"lm": trained},
        "baseline": {"baseline": trained},
        "system": {"conditions": ["recent", System("theirs", trained)]},
        "folder": {"conditions": [retriever]},
        "encoder": {"conditions": ["dense"], "encoder": str(retriever)},
        "wrapped": {"conditions": [Wrapper(retriever)]},
    }[role]
    episodes = [replace(EPISODES[0], id="renamed"), *EPISODES[1:]]
    with pytest.warns(UserWarning, match="1 episodes were in the training of mine"):
        rows = lt.measure(episodes, n=6, **arguments)
    assert set(rows["episode"]) == {"e1", "e2", "e3"}
    assert len(rows.drop_duplicates(["episode", "reply"])) == 6
    assert not rows["recalled_text"].str.contains("e0").any()  # Nor are they strangers.
    with pytest.raises(lt.LongtalkError, match="Measure on others"):
        lt.measure(episodes, items=episodes[0].replies(), **arguments)


def test_generate_leaves_them_out_of_given_items(adapter):
    options = {"items": lt.sample_replies(EPISODES, 4), "decoding": lt.Decoding(max_tokens=1)}
    with pytest.warns(UserWarning, match="left out, with 1 of the items"):
        rows = lt.generate(EPISODES, lt.LanguageModel(adapter), ["none"], **options)
    assert list(rows["episode"]) == ["e1", "e2", "e3"]


def test_another_corpus_with_the_same_ids_is_kept_unless_only_ids_were_recorded(adapter, tmp_path):
    others = [replace(numbered(f"other{i}", 4, 4), id=f"e{i}") for i in range(2)]
    assert lt.measure(others, lt.LanguageModel(adapter), ["none"])["episode"].nunique() == 2
    record = shutil.copytree(adapter, tmp_path / "older") / "longtalk.json"
    older = {k: v for k, v in json.loads(record.read_text()).items() if k != "sessions"}
    record.write_text(json.dumps(older))
    with pytest.warns(UserWarning, match="training of older"):
        rows = lt.measure(others, lt.LanguageModel(record.parent), ["none"])
    assert set(rows["episode"]) == {"e1"}
