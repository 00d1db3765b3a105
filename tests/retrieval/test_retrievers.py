import math
from dataclasses import replace

import numpy as np
import pytest

import longtalk as lt
from longtalk.core import recall, resolve
from longtalk.core.ranking import Retriever, ranking, score_candidates, score_queries
from longtalk.core.scoring import score_cases
from longtalk.dialogue import Turn, Utterance
from longtalk.retrieval import (
    BM25,
    BertScoreOracle,
    BowOracle,
    Dense,
    Likelihood,
    PIOracle,
    Random,
    Recent,
)
from longtalk.words import content_words
from made_up import episode, numbered

TALK = episode(
    "e",
    [
        "Ann: What do you drink?",
        "Bob: Green tea, mostly.",
        "Ann: Any pets?",
        "Bob: An old dog called Rex.",
    ],
    ["Bob: Hello again.", "Ann: How is your puppy?", "Bob: Rex is a very old dog now."],
)
REPLY = list(TALK.replies())[-1]


def ask(retriever, query, *texts):
    turns = [Turn(None, Utterance(str(i), "A", text), 1, i) for i, text in enumerate(texts)]
    return retriever.scores([Utterance("q", "B", query)], turns)


def test_bm25_ranks_a_match_first_however_common_the_word():
    assert ask(BM25(), "tea", "tea", "dog") == pytest.approx([math.log(2), 0])
    assert ranking(ask(BM25(), "tea", "tea", "tea", "dog"))[-1] == 2
    assert ask(BM25(), "the paintings", "she paints", "the the").nonzero()[0].tolist() == [0]


def test_an_empty_past_or_query_is_no_error():
    assert len(ask(BM25(), "tea")) == len(ask(Dense(), "tea")) == 0
    assert ask(BM25(), "the", "the", "...").tolist() == [0, 0]
    assert len(score_queries(Recent(), [(REPLY.context, [])])[0]) == 0


def test_ties_go_to_the_more_recent_turn():
    assert ranking(np.array([1.0, 0, 1, 0])).tolist() == [2, 0, 3, 1]


def test_random_is_seeded_uniform_and_independent_of_order():
    replies = [r for i in range(100) for r in numbered(f"e{i}", 8, 4).replies() if r.position != 2]
    picks = [scores.argmax() for scores in score_candidates(Random(), replies)]
    assert picks[::-1] == [scores.argmax() for scores in score_candidates(Random(), replies[::-1])]
    assert picks != [scores.argmax() for scores in score_candidates(Random(1), replies)]
    assert np.bincount(picks).min() > 30


def test_dense_finds_a_paraphrase_and_reruns_without_its_model():
    first = score_candidates(Dense(), [REPLY])[0]
    again = Dense()
    assert first.argmax() == 1 and np.array_equal(score_candidates(again, [REPLY])[0], first)
    assert "_model" not in vars(again)


def test_dense_gives_e5_the_prefixes_that_it_expects():
    from sentence_transformers import SentenceTransformer

    query, passage = SentenceTransformer("intfloat/e5-small-v2").encode(
        ["query: tea?", "passage: A: coffee"]
    )
    assert ask(Dense("intfloat/e5-small-v2"), "tea?", "coffee")[0] == pytest.approx(
        query @ passage, abs=1e-4
    )


def test_likelihood_is_the_pi_of_the_last_observed_utterance(tiny):
    texts = [turn.text for turn in REPLY.candidates()]
    before, own = score_cases(tiny, [(reply, texts) for reply in TALK.replies()])
    assert score_candidates(Likelihood(tiny), [REPLY])[0] == pytest.approx(before.pi)
    assert score_candidates(PIOracle(tiny), [REPLY])[0] == pytest.approx(own.pi)


def test_likelihood_words_its_prompts_in_the_corpuss_language(tiny):
    before = replace(next(TALK.replies()), language="ja")
    (expected,) = score_cases(tiny, [(before, [turn.text for turn in REPLY.candidates()])])
    ranker = resolve(["likelihood"], lt.Setup(lm=tiny, language="ja"))["likelihood"].ranker
    assert score_candidates(ranker, [REPLY])[0] == pytest.approx(expected.pi)


def test_the_bow_oracle_counts_the_repliers_words_and_breaks_ties_as_told():
    assert np.floor(score_candidates(BowOracle(), [REPLY])[0]).tolist() == [0, 3]
    tied = next(
        episode(
            "e", ["A: yes sure", "B: yes", "A: x", "B: yes"], ["A: sure", "B: yes sure"]
        ).replies()
    )
    assert [score_candidates(BowOracle(r), [tied])[0].argmax() for r in (BM25(), Recent())] == [
        0,
        1,
    ]


def test_the_bertscore_oracle_finds_the_like_answer():
    scores = score_candidates(BertScoreOracle("FacebookAI/roberta-base"), list(TALK.replies()))
    assert [len(own) for own in scores] == [3, 2] and scores[1].argmax() == 1


def test_an_oracle_is_no_retriever():
    assert not isinstance(BowOracle(), Retriever)


@pytest.mark.parametrize("answer", [[1], [1, 2, 3], [1, math.nan], None, "ab", [[1], [2]]])
def test_wrong_scores_from_a_users_retriever_are_refused(answer):
    class Mine:
        def scores(self, context, candidates):
            return answer

    with pytest.raises(lt.LongtalkError, match="Mine must give one number"):
        score_candidates(Mine(), [REPLY])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (["bm52"], "Did you mean 'bm25'"),
        ("bm25", "in a list"),
        ([dict], "is no condition"),
        (["bm25", BM25(k1=2)], "is taken"),
        (["likelihood"], "need a language model"),
        ([], "empty"),
    ],
)
def test_a_wrong_list_of_retrievers_is_refused(given, cause):
    with pytest.raises(lt.LongtalkError, match=cause):
        resolve(given)


def test_japanese_is_never_read_by_an_english_encoder():
    settings = lt.Setup(language="ja", bertscore_model="FacebookAI/roberta-base")
    assert "multilingual" in resolve(["dense"], settings)["dense"].ranker.checkpoint.name
    with pytest.raises(lt.LongtalkError, match="English only"):
        resolve(["bertscore_oracle"], settings)


def test_texts_that_the_encoder_cuts_are_counted_from_the_cache_too(tiny_encoder, monkeypatch):
    window = Dense(tiny_encoder).load().max_seq_length
    draft = "my long draft " * window
    talk = episode("e", [f"A: {draft}", "B: Cello.", "A: So?", "B: Goat."], ["A: Goat?", "B: Yes."])
    for _ in range(2):
        with pytest.warns(UserWarning, match="1 of 3 turns and queries are longer than"):
            score_candidates(Dense(tiny_encoder), list(talk.replies()))
        monkeypatch.setattr(Dense, "load", None)


@pytest.mark.filterwarnings("error::longtalk.errors.LongtalkWarning")
def test_a_text_is_cut_only_past_the_encoders_window(tiny_encoder):
    dense = Dense(tiny_encoder, prefixes=("", "note "))
    fits = "word " * (dense.load().max_seq_length - 3)  # with the prefix and two special tokens
    whole = dense.embed([fits], query=False)
    with pytest.warns(UserWarning, match="Some texts are longer"):
        assert dense.embed([f"{fits} goat"], query=False) == pytest.approx(whole)


@pytest.mark.parametrize("seed", range(3))
def test_even_batches_pad_little_and_give_the_librarys_vectors(tiny_encoder, seed):
    rng, dense = np.random.default_rng(seed), Dense(tiny_encoder, cache=False)
    texts = [f"{n} " + "antidisestablishment a " * rng.integers(12) for n in range(150)]
    masks = []
    hook = dense._model[0].register_forward_hook(
        lambda _, __, out: masks.append(out["attention_mask"])
    )
    found = dense.embed(texts, query=False)
    hook.remove()
    assert found == pytest.approx(dense.load().encode(texts), abs=1e-5)
    assert sum(mask.sum() for mask in masks) > 0.95 * sum(mask.numel() for mask in masks)


@pytest.mark.parametrize("language", ["en", "ru", "zh", "th", "ja"])
def test_bm25_equals_the_textbook_formula_on_any_text(language):
    parts = "Tea|teas,|the|ΟΔΟΣ|чаю|緑茶を|飲む|ชาเขียว|ﬁne|\u0301| | |\n".split("|")  # noqa: SIM905
    rng, bm25 = np.random.default_rng(0), BM25(language=language)
    query, *texts = ("".join(rng.choice(parts, rng.integers(8, 20))) for _ in range(40))
    asked, *documents = (content_words(t, language, bm25.stop_words) for t in (query, *texts))
    lengths, wanted = np.array([len(own) for own in documents]), np.zeros(len(texts))
    for word in asked:
        counts = np.array([own.count(word) for own in documents])
        idf = math.log(1 + (len(texts) - (counts > 0).sum() + 0.5) / ((counts > 0).sum() + 0.5))
        wanted += idf * counts * 2.2 / (counts + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
    assert wanted.any() and bm25.match(query, texts) == pytest.approx(wanted)


def test_the_size_of_a_batch_of_items_changes_no_recall(sample, monkeypatch):
    items, setup = lt.sample_replies(sample, 30)[::-1], lt.Setup(k=2)
    whole = recall(items, resolve(["bm25", "bow_oracle"]), setup, sample)
    monkeypatch.setattr("longtalk.core.ranking._AT_ONCE", 40)
    assert recall(items, resolve(["bm25", "bow_oracle"]), setup, sample) == whole


def test_texts_that_are_embedded_side_by_side_get_the_librarys_vectors(tiny_encoder, monkeypatch):
    monkeypatch.setattr("longtalk.lm.engine.kernels.lanes_for", lambda tokens: 3)
    texts = [f"{n} " + "kites and tea " * (n % 40) for n in range(300)]
    dense = Dense(tiny_encoder, cache=False)
    expected = dense.load().encode(texts, normalize_embeddings=True)
    assert np.abs(dense.embed(texts, query=False) - expected).max() < 1e-5
