import graphlib
import pickle
import pydoc
import re
import subprocess
import sys
import tracemalloc
from dataclasses import fields, replace

import grimp
import pytest
from hypothesis import given
from hypothesis import strategies as st

import longtalk as lt
from longtalk.core import System, recall, resolve
from longtalk.core.rows import TEXT_COLUMNS
from longtalk.dialogue import Opening
from made_up import Latest, Scripted, episode, numbered

pytestmark = pytest.mark.filterwarnings("ignore:Where there are fewer")
EPISODES = [numbered(f"e{i}", 4, 4, 3) for i in range(4)]


class Everything:
    def remember(self, memory, session):
        return [*(memory or []), *(u.line for u in session.utterances)]

    def recall(self, memory, context, speaker):
        return memory


KINDS = ["none", "history", "bm25", "bow_oracle", Latest, Everything()]


def test_every_kind_of_condition_mixes_in_one_call_and_scores_as_it_does_alone(tiny):
    mixed = lt.measure(EPISODES, tiny, KINDS, n=8)
    names = ["history", "bm25", "bow_oracle", "Latest", "Everything"]
    assert set(mixed["condition"]) == {"none", *names, *(f"{name}_placebo" for name in names)}
    for kind in KINDS:
        alone = lt.measure(EPISODES, tiny, [kind], n=8)
        among = mixed[mixed["condition"].isin(alone["condition"])]
        assert list(among["pi"]) == pytest.approx(list(alone["pi"]), abs=1e-5)


@pytest.mark.parametrize(
    ("task", "budget"), [("replies", 96), ("questions", 24), ("questions", 96)]
)
def test_a_budget_holds_every_condition_and_its_twin(tiny, sample, task, budget):
    rows = lt.measure(sample, tiny, KINDS[1:], task=task, n=8, budget=budget)
    assert rows["recalled_tokens"].between(1, budget).all()
    assert (rows.groupby("condition")["recalled_tokens"].mean() > 0.6 * budget).all()


def test_a_failure_is_announced_and_the_other_conditions_are_kept(tiny, tiny_model, monkeypatch):
    class Broken(Latest):
        def search(self, query):
            raise OSError("no database")

    heard = []
    monkeypatch.setattr("longtalk.usage.listener", lambda *event: heard.append(event))
    alone = System("alone", lt.LanguageModel(tiny_model()), Broken)
    with pytest.warns(UserWarning, match="no database"):
        rows = lt.measure(EPISODES, tiny, [Broken, "recent", alone], n=2)
    failures = [details for kind, details in heard if kind == "failures"]
    assert [failure["condition"] for failure in failures] == ["Broken", "alone"]
    assert all("no database" in failure["error"] for failure in failures)
    assert set(rows["condition"]) == {"recent", "recent_placebo"}
    with pytest.raises(lt.LongtalkError, match="no database"):
        lt.measure(EPISODES[:1], tiny, [Broken], n=2)


def test_rows_know_an_oracle_by_its_attribute_and_not_its_name(tiny):
    rows = lt.measure(EPISODES, tiny, {"best": "bow_oracle", "no_oracle": "recent"}, n=2)
    assert rows["oracle"].dtype == bool
    assert set(rows.loc[rows["oracle"], "condition"]) == {"best", "best_placebo"}


def test_evidence_is_left_out_where_none_is_marked(tiny):
    with pytest.warns(UserWarning, match="evidence needs marked evidence"):
        rows = lt.measure(EPISODES, tiny, ["bm25", "evidence"], n=2)
    assert set(rows["condition"]) == {"bm25", "bm25_placebo"}


def test_k_holds_every_condition(tiny):
    rows = lt.measure(EPISODES, tiny, [Latest, Everything(), "history"], n=2, k=2)
    assert set(rows["recalled_text"].str.count(": ")) == {2}


WORDY = episode("a", *[[f"{s}: {'word ' * 90}{n}" for s in "AB" * 2] for n in range(3)])
TERSE = episode("b", *[[f"{s}: ok {n}" for s in "AB" * 8] for n in range(3)])


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("name", ["recent", "bow_oracle", "history"])
def test_where_strangers_are_far_terser_or_wordier_several_turns_have_an_equally_long_twin(name, k):
    lines = [[f"{s}: {'word ' * 8}{n}" for s in "AB" * 20] for n in range(3)]
    episodes = [episode("a", *lines), episode("b", *[["A: ok", "B: so it is"] * 20] * 3)]
    setup = lt.Setup(k=k)
    found = recall(lt.sample_replies(episodes, 12), resolve([name]), setup, episodes)
    for own, twin in zip(found[::2], found[1::2], strict=True):
        assert len(own.text.split("\n\n" if name != "history" else "\n")) == k
        assert 0 <= len(own.text) - len(twin.text) < len("\n\nA: word")


def test_single_turns_of_very_unequal_length_are_reported_unless_a_budget_evens_them(tiny, recwarn):
    options = {"items": list(WORDY.replies()), "max_context": 1}
    lt.measure([WORDY, TERSE], tiny, ["recent"], budget=40, **options)
    assert not [w for w in recwarn if "unequal" in str(w.message)]
    with pytest.warns(UserWarning, match="recent and its placebo recall unequal lengths"):
        lt.measure([WORDY, TERSE], tiny, ["recent"], **options)


def test_all_conditions_of_an_item_are_written_after_the_same_context(tiny_model, monkeypatch):
    lm, asked = lt.LanguageModel(tiny_model(), window=160), []
    monkeypatch.setattr(lm, "generate", lambda ps, _: asked.extend(ps) or ["A reply."] * len(ps))
    long = numbered("a", 4, 40)
    unfit = episode("b", [f"A: {'word ' * 200}"], ["A: So?", "B: Yes."])
    items = [list(long.replies())[-1], *unfit.replies()]
    with pytest.warns(UserWarning) as warned:
        rows = lt.generate([long, unfit], lm, ["none", "recent"], items=items, placebo=False)
    said = " ".join(str(warning.message) for warning in warned)
    assert "1 replies lost their oldest context" in said and "b D2:2, cannot fit" in said
    assert list(rows["episode"]) == ["a", "a"]
    [context] = {prompt.body.rpartition("Now:")[2] for prompt in asked}
    assert "as2u38" in context and "as2u0" not in context
    assert max(map(len, lm.tokens.prompts(asked))) <= 160 - lt.Decoding().max_tokens
    with pytest.raises(lt.LongtalkError, match="no prompt that fits"), pytest.warns(UserWarning):
        lt.generate([unfit], lm, ["recent"], placebo=False)


def test_only_an_oracle_sees_the_target_or_an_annotation(sample):
    seen = {}

    class Ranker:
        def scores(self, context, candidates):
            seen.setdefault("ranker", pickle.dumps((context, candidates)))
            said = [*context, *(u for turn in candidates for u in turn.utterances)]
            assert not any(u.labels or u.callbacks for u in said)
            return [0] * len(candidates)

    class Plain(lt.Condition):
        def recall(self, item):
            seen[self.oracle] = item
            return []

    class Seeing(Plain):
        oracle = True

    reply = next(r for r in list(sample[0].replies())[::-1] if r.utterance.callbacks)
    recall([reply], resolve([Ranker, Plain, Seeing]), lt.Setup(placebo=False))
    assert seen[True] == reply and reply.utterance.text.encode() not in seen["ranker"]
    assert not seen[False].utterance.text and not any(s.memories for s in seen[False].past)


def test_a_retriever_that_sorts_its_candidates_is_refused(tiny):
    class Sorter:
        def scores(self, context, candidates):
            candidates.sort(key=lambda turn: turn.text, reverse=True)
            return range(len(candidates))

    with pytest.raises(lt.LongtalkError, match="Sorter changed its list of candidates"):
        lt.measure(EPISODES, tiny, [Sorter()])


def test_turns_have_a_key_that_no_other_episode_or_stranger_shares(tiny):
    texts = {}

    class Memoiser:
        def scores(self, context, candidates):
            assert all(texts.setdefault(turn.key, turn.text) == turn.text for turn in candidates)
            return [0] * len(candidates)

    lt.measure(EPISODES, tiny, [Memoiser()])
    same = [next(episode(id, ["A: hi"], ["A: so", "B: ok"]).replies()) for id in "ab"]
    assert texts and len({reply.candidates()[0].key for reply in same}) == 2


def test_a_reply_with_a_shortened_context_is_not_served_the_whole_ones_score(tiny):
    whole = list(EPISODES[0].replies())[2]
    both = [whole, replace(whole, context=whole.context[-1:])]
    together = lt.measure(EPISODES, tiny, ["recent"], items=both)["pi"]
    apart = [pi for r in both for pi in lt.measure(EPISODES, tiny, ["recent"], items=[r])["pi"]]
    assert list(together) == pytest.approx(apart) and apart[0] != apart[2]


def test_generate_writes_after_the_prompts_that_measure_scores(tiny):
    writer, options = Scripted("A reply."), {"n": 3, "budget": 30, "max_context": 1}
    scored = lt.measure(EPISODES, tiny, ["bm25", Latest], **options)
    written = lt.generate(EPISODES, tiny, ["bm25", Latest], writer=writer, **options)
    assert set(scored["prompt"]) <= {prompt.text for prompt in writer.prompts}
    assert len(written) == len(scored) and set(written["generated"]) == {"A reply."}
    assert len(lt.generate(EPISODES, writer, ["none"], n=3)) == 3
    with pytest.raises(lt.LongtalkError, match="token budgets need a language model"):
        lt.generate(EPISODES, writer, ["bm25"], **options)


def test_a_system_is_scored_by_its_own_model(tiny, tiny_model):
    other = lt.LanguageModel(tiny_model("gpt2"))
    rows = lt.measure(EPISODES, tiny, ["recent", System("theirs", other, "recent")], n=2)
    direct = lt.measure(EPISODES, other, ["recent"], n=2)
    assert list(rows["pi"][4:]) == list(direct["pi"]) != list(rows["pi"][:4])


def test_examples_show_the_most_helped_with_both_prompts_as_text(tiny):
    talks = [episode(id, [f"A: <b>{id}</b>", "B: x"], ["A: so", f"B: <i>{id}"]) for id in "pqrs"]
    rows = lt.measure(talks, tiny, ["recent"])
    best, worst = (lt.examples(rows, "recent", 1, hurt=hurt) for hurt in (False, True))
    nets = rows["pi"][::2].to_numpy() - rows["pi"][1::2].to_numpy()
    assert [*best.table["net"], *worst.table["net"]] == [nets.max(), nets.min()]
    row, html = best.table.iloc[0], best._repr_html_()
    assert row["prompt"] in repr(best) and row["prompt_placebo"] in repr(best)
    assert "<b>" not in html and "<i>" not in html and html.count("A conversation between") == 2
    with pytest.raises(lt.LongtalkError, match="hold no text"):
        lt.examples(rows.drop(columns=TEXT_COLUMNS, errors="ignore"), "recent")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"items": []}, "items must hold some replies"),
        ({"items": EPISODES}, "items must hold"),
        ({"items": list(EPISODES[0].replies()), "n": 2}, "items or n"),
        ({"lm": "HuggingFaceTB/SmolLM2-135M"}, "lm must be an lt.LanguageModel"),
        ({"episodes": EPISODES[0]}, "episodes must be a list"),
        ({"episodes": "locomo"}, "episodes must be a list"),
        ({"conditions": "bm25"}, "in a list"),
        ({"conditions": ["bm52"]}, "Did you mean 'bm25'"),
        ({"conditions": [Latest()]}, "give the class Latest"),
        ({"conditions": [lambda size: Latest()]}, "missing a required argument: 'size'"),
        ({"conditions": [lambda: 3]}, "3 is no condition"),
        ({"task": "question"}, "Did you mean 'questions'"),
        ({"task": "questions"}, "no questions with an answer"),
        ({"bugdet": 3}, "Did you mean 'budget'"),
        ({"budget": -1}, "budget cannot be -1"),
        ({"n": 0}, "n, the number of replies"),
    ],
)
def test_a_wrong_argument_is_named(tiny, change, cause):
    with pytest.raises(lt.LongtalkError, match=cause):
        lt.measure(**{"episodes": EPISODES, "lm": tiny, "conditions": ["bm25"]} | change)


def test_items_may_come_from_a_generator_but_not_be_none(tiny):
    assert len(lt.measure(EPISODES, tiny, ["bm25"], items=EPISODES[0].replies()))
    with pytest.raises(lt.LongtalkError, match="items must hold some"):
        lt.measure(EPISODES, tiny, ["bm25"], items=[])
    with pytest.raises(lt.LongtalkError, match="sessions takes a list"):
        lt.sample_replies(EPISODES, sessions=2)


@given(st.integers(0, 5), st.slices(7))
def test_a_context_acts_as_its_tuple(length, part):
    whole = numbered("e", 5).sessions[0].utterances
    view, plain = Opening(whole, length), whole[:length]
    assert view == plain and hash(view) == hash(plain) and view[part] == plain[part]
    assert view + whole == plain + whole and list(reversed(view)) == list(plain[::-1])


def test_a_long_sessions_replies_take_memory_in_proportion():
    long = numbered("e", 2, 20_000)
    tracemalloc.start()
    replies = list(long.replies())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(replies) == 19_999 and peak < 20e6


def test_scoring_with_bm25_imports_no_study_and_no_other_retriever(tiny_model):
    code = f"""
import sys, longtalk as lt
lm = lt.LanguageModel({str(tiny_model())!r})
lt.compare(lt.measure(lt.load("sample"), lm, ["bm25"], n=8))
print(*(name for name in sys.modules if name.startswith("longtalk.")))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    unwanted = ("analysis", "memory", "report", "runner", "dense", "endpoint")
    assert not [name for name in done.stdout.split() if set(name.split(".")) & set(unwanted)]


def test_the_core_has_no_import_cycle():
    graph = grimp.build_graph("longtalk", cache_dir=None)  # It sees local imports too.
    modules = graph.find_descendants("longtalk.core")
    imports = {name: graph.find_modules_directly_imported_by(name) & modules for name in modules}
    assert list(graphlib.TopologicalSorter(imports).static_order())[-1].endswith(".experiment")


def test_help_describes_every_setting():
    text = pydoc.render_doc(lt.Setup, renderer=pydoc.plaintext)
    assert all(f"  {field.name}: " in lt.Setup.__doc__ for field in fields(lt.Setup))
    assert "budget: the most tokens" in text
    for kind in (lt.Setup, lt.Decoding):
        text = pydoc.render_doc(kind, renderer=pydoc.plaintext)
        assert not re.search("pydantic|FieldInfo|Validat", text) and "seed: int = 0" in text
