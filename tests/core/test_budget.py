import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import longtalk as lt
from longtalk.core import recall, resolve
from longtalk.dialogue import Question
from made_up import episode, numbered

pytestmark = pytest.mark.filterwarnings("ignore:Where there are fewer")
EPISODES = [numbered(f"e{i}", 8, 8, 3) for i in range(5)]
words = st.sampled_from(["a", "kite,", "observatory", "don't", "2023", "ёлка", "🙂"])
texts = st.lists(st.lists(words, min_size=1, max_size=12).map(" ".join), min_size=1, max_size=6)


def giving(lines):
    class Fixed(lt.Condition):
        def recall(self, item):
            return lines

    return Fixed()


def shown(lm, item, condition, budget):
    setup = lt.Setup(lm=lm, budget=budget, placebo=False)
    return recall([item], resolve([condition], setup), setup)[0]


def talk(said):
    past = [f"{'AB'[n % 2]}: {text}" for n, text in enumerate(said)]
    made = episode("e", past, ["A: so", "B: ok"])
    return replace(made, questions=(Question("What?", "A kite", "single-hop", ()),))


@given(
    texts, st.integers(0, 60), st.sampled_from(["texts", "longest", "bow_oracle"]), st.booleans()
)
def test_a_budget_shows_the_first_words_in_rank_order_that_fit(tiny, said, budget, kind, asked):
    item = lt.sample_questions([talk(said)])[0] if asked else next(talk(said).replies())
    condition = giving(said) if kind == "texts" else kind
    whole, found = (shown(tiny, item, condition, size) for size in (1500, budget))
    assert tiny.tokens.count(found.text) <= budget and whole.text.startswith(found.text)
    rest = whole.text[len(found.text) :]
    assert (found.limit == "past") == (not rest)
    if rest:
        assert not found.text or rest[0].isspace()
        # A word that opens a line needs its speaker too.
        opens_a_line = kind != "texts" and (not found.text or rest[0] == "\n")
        word = rest.split()[opens_a_line]
        end = rest.index(word, rest.index(":") if opens_a_line else 0) + len(word)
        assert tiny.tokens.count(found.text + rest[:end]) > budget


@given(texts, st.integers(0, 60))
def test_history_keeps_the_end_of_the_past(tiny, said, budget):
    item = next(talk(said).replies())
    whole, found = (shown(tiny, item, "history", size).text for size in (1500, budget))
    assert budget - 12 < tiny.tokens.count(found) <= budget or found == whole
    speaker, _, rest = found.partition(":")
    assert whole.endswith(rest) and speaker in ("", "A", "B")
    assert not rest or rest.startswith(" ")


def test_a_long_best_text_is_cut_and_not_passed_over(tiny):
    rows = lt.measure(EPISODES, tiny, [giving(["very " * 99, "short"])], n=2, budget=20)
    assert set(rows["recalled_text"]) == {" ".join(["very"] * 20)}


@pytest.mark.parametrize(
    "text", ["今日は天気がいいので凧を揚げた。" * 9, "วันนี้ลมดี" * 20, "a1," * 400]
)
def test_text_without_spaces_is_cut_too(tiny, text):
    found = shown(tiny, next(EPISODES[0].replies()), giving([text, "short"]), 100).text
    assert text.startswith(found) and 60 <= tiny.tokens.count(found) <= 100
    assert text[len(found)] not in "\u0e31\u0e35\u0e49"


def test_a_file_of_recalls_is_cut_at_a_words_end(tiny, tmp_path):
    line = {"episode": "e", "question": "What?", "recalled": "antidisestablishmentarianism " * 9}
    (path := tmp_path / "theirs.jsonl").write_text(json.dumps(line))
    with pytest.warns(UserWarning, match="recalled elsewhere"):
        rows = lt.measure([talk(["hi"])], tiny, [path], task="questions", budget=[14, 15, 16])
    assert set(" ".join(rows["recalled_text"]).split()) == {"antidisestablishmentarianism"}


def store_that_says(to_strangers):
    class Choosy:
        def __init__(self):
            self.lines = []

        def add(self, session):
            self.lines += [u.line for u in session.utterances]

        def search(self, query):
            own = [line for line in self.lines if query[:2] in line]
            return [" ".join(own[:4]), *own[4:]] if own else to_strangers

    return Choosy


@pytest.mark.parametrize("budget", [None, 60])
@pytest.mark.parametrize("to_strangers", [[], ["."]])
def test_a_placebo_that_says_little_or_nothing_is_filled_up(tiny, budget, to_strangers):
    rows = lt.measure(EPISODES, tiny, [store_that_says(to_strangers)], n=5, budget=budget)
    own, twins = (rows["recalled_tokens"].to_numpy()[side::2] for side in (0, 1))
    assert (own > 30).all() and (abs(own - twins) <= 10).all() and twins.max() <= 60
    assert not any(row.episode in row.recalled_text for row in rows[1::2].itertuples())


def test_misleading_its_placebo_earns_a_store_nothing(smol):
    talks = [
        episode(f"e{i}", [f"A: e{i} hi", "B: hello"], [f"A: e{i} My code word is", "B: thank you"])
        for i in range(5)
    ]
    store = store_that_says(["A: My code word is B: zebra zebra zebra zebra"] * 3)
    rows = lt.measure(talks, smol, [store], k=3)
    own, twin = rows.groupby("condition")["pi"].mean()
    assert twin < 0 and lt.compare(rows)["net"][0] == pytest.approx(own)
