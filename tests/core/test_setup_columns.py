import pandas as pd
import pytest

import longtalk as lt
from longtalk.core import Setup, System
from longtalk.core.rows import setup_columns
from longtalk.lm.decoding import Decoding
from made_up import numbered

EPISODES = [numbered(f"e{i}", 3, 3) for i in range(5)]


@pytest.fixture(scope="module")
def other(tiny_model):
    return lt.LanguageModel(tiny_model("gpt2"), device="cpu")


@pytest.mark.parametrize("name", ["k", "max_context", "budget", "prompt", "model", "baseline"])
def test_joined_runs_are_refused_by_the_setting_that_differs(tiny, other, name):
    special = {"prompt": {"layout": "before_reply"}, "model": {"lm": other}}
    changed = special.get(name, {name: other if name == "baseline" else 9})
    first = lt.measure(EPISODES, tiny, ["recent"], n=5)
    alike, unlike = (
        lt.measure(EPISODES, Setup(**{"lm": tiny} | settings), ["random"], n=5)
        for settings in ({}, changed)
    )
    assert len(lt.head_to_head(pd.concat([first, alike]))) == 1
    with pytest.raises(lt.LongtalkError, match=f"differ in {name}: recent has .*random has"):
        lt.compare(pd.concat([first, unlike]))


def test_unlike_runs_are_refused_on_different_items_too_and_by_estimate(tiny):
    def run(name, episodes=EPISODES, **settings):
        return lt.measure(EPISODES, tiny, [name], items=lt.sample_replies(episodes), **settings)

    halves = [run("recent", EPISODES[:2], budget=8), run("recent", EPISODES[2:], budget=64)]
    with pytest.raises(lt.LongtalkError, match="budget: recent has 8, and recent has 64"):
        lt.compare(pd.concat(halves))
    for name in ("k", "budget"):
        joined = pd.concat([run("recent"), run("random", **{name: 9})])
        with pytest.raises(lt.LongtalkError, match=f"differ in {name}"):
            lt.core.estimate(joined, lambda p: lt.core.net(p, "recent") - lt.core.net(p, "random"))
    curve = run("recent", budget=[8, 64])
    assert lt.core.estimate(curve, lambda p: p.groupby("budget")["pi"].mean().diff()[64]).n == 10


def test_a_system_with_its_own_model_is_comparable_against_a_shared_baseline(tiny, other):
    conditions = ["recent", System("theirs", other, "recent")]
    rows = lt.measure(EPISODES, tiny, conditions, n=5, baseline=tiny)
    assert len(lt.head_to_head(rows)) == 1
    assert set(rows.dropna(subset="system_model")["condition"]) == {"theirs", "theirs_placebo"}
    with pytest.raises(lt.LongtalkError, match="with one `baseline`"):
        lt.head_to_head(lt.measure(EPISODES, tiny, conditions, n=5))


def test_written_rows_must_share_their_decoding(tiny):
    rows = pd.concat(
        lt.generate(EPISODES, tiny, [name], n=5, placebo=False, decoding=Decoding(max_tokens=most))
        for name, most in (("recent", 1), ("random", 2))
    )
    with pytest.raises(lt.LongtalkError, match=r"differ in decoding.*max_tokens=1.*max_tokens=2"):
        lt.compare(rows, "rouge1")


def test_the_setup_holds_no_path_address_or_text(tiny):
    served = lt.Endpoint("/home/ann/model", "http://127.0.0.1:8000/v1")
    setup = Setup(lm=tiny, writer=served, decoding=Decoding(stop=("Ann:",)))
    columns = setup_columns(setup, setup, tiny, writes=True)
    assert columns["setup_model"] == "model (served, chat)"
    assert not any(word in str(columns) for word in ("/", "127.0", "Ann"))
