"""Text that is not English: how it is told, split and retrieved. The lines are model-written."""

from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import longtalk as lt
from longtalk.core import build_prompt, resolve
from longtalk.corpora.languages import detect_language, shared_language
from longtalk.errors import LongtalkWarning
from longtalk.evaluation import answer_f1, text_metrics
from longtalk.evaluation.bertscore import DEFAULT_MODELS
from longtalk.retrieval import BM25
from longtalk.words import LANGUAGES, content_words, split_words
from made_up import episode

# A stolen bicycle, the weather, and a question about the bicycle in another form of the word.
TALKS = {
    "zh": ["我的自行车昨天被偷了", "今天天气很好，我们自己行动，坐车去", "自行车找到了吗"],
    "ko": ["어제 자전거를 도둑맞았어", "오늘은 날씨가 정말 좋네", "자전거는 찾았어?"],
    "th": ["เมื่อวานจักรยานของฉันถูกขโมย", "วันนี้อากาศดีมากเลยนะ เราจะไปกินข้าวกัน", "เจอจักรยานหรือยัง"],
    "ru": ["Вчера у меня украли велосипед", "Сегодня хорошая погода", "Что с велосипедом?"],
    "hi": ["कल मेरी साइकिलें चोरी हो गईं", "आज मौसम बहुत अच्छा है", "क्या साइकिल मिली?"],
    "es": ["Ayer me robaron las bicicletas", "Hoy hace muy buen tiempo", "¿Y tu bicicleta, qué?"],
    "de": ["Gestern wurden die Fahrräder gestohlen", "Was will er so in Ulm?", "Und dein Fahrrad?"],
}


LINES = [line for lines in TALKS.values() for line in lines]


def talk(lines, id="e"):
    return episode(id, [f"{'AB'[n % 2]}: {line}" for n, line in enumerate(lines)])


def table(**episodes):
    rows = [(id, "AB"[n % 2], t) for id, texts in episodes.items() for n, t in enumerate(texts)]
    return pd.DataFrame(rows, columns=["episode", "speaker", "text"])


@pytest.mark.parametrize("language", TALKS)
def test_another_language_gets_the_multilingual_models_and_its_own_words(language):
    bicycle, weather, question = TALKS[language]
    setup = lt.Setup().completed(lt.load(table(e=TALKS[language])))
    assert setup.language == language
    found = resolve(["bm25", "dense", "hybrid"], setup)
    for encoder in (found["dense"].ranker, found["hybrid"].ranker._encoder):
        assert "multilingual" in encoder.checkpoint.name
    assert "multilingual" in DEFAULT_MODELS[language]
    hit, miss = found["bm25"].ranker.match(question, [bicycle, weather])
    assert hit > miss


@pytest.mark.parametrize(
    ("lines", "language"),
    [
        (["lol ok omw", "c u l8r", "haha yeah", "gr8 thx", "nah bro idk", "dinner tmrw?"], "en"),
        (["Tea? Yes. Milk? No.", "Sugar? Two lumps, please.", "Biscuit? Lovely."], "en"),
        (["We met at the café, and she said 谢谢 to the waiter who brought it."], "en"),
        (["😀😀", "👍"], "en"),
        ([], "en"),
        (["was in de stad, we hebben het over of is dat al te laat"], "nl"),
        (["да", "нет"], "other"),
        (["გამარჯობა, როგორ ხარ?"], "other"),
    ],
)
def test_slang_stays_english_and_no_other_script_does(lines, language):
    assert detect_language(talk(lines)) == language


def test_a_chat_that_is_half_english_is_not_english():
    english = ["What have you done with the bicycle?", "It is not that far, and you are fit."]
    assert detect_language(talk(english + TALKS["ru"])) != "en"


def test_a_mix_gets_what_suits_any_language():
    a, _, c = episodes = lt.load(table(a=["Hello"], b=["Hi"], c=TALKS["ru"]))
    assert shared_language(episodes) == shared_language(episodes[::-1]) == "other"
    assert shared_language([c, *[a] * 9]) == "en"


def test_english_rules_are_not_applied_to_other_languages():
    assert content_words("Was will er an Ostern", "de")[:4] == ("was", "will", "er", "an")
    assert content_words("the running", "other") == ("the", "running")
    assert answer_f1("an Ostern", "Ostern") == 1 > answer_f1("an Ostern", "Ostern", language="de")
    assert answer_f1("«Москва»", "Москва", language="ru") == 1


def test_unrelated_thai_sentences_share_letters_but_no_words():
    bicycle, weather, question = TALKS["th"]
    apart, alike = text_metrics([weather, question], [bicycle] * 2, "th")["rouge1"]
    assert apart < 0.05 and alike > 0.2


@given(st.sampled_from(LANGUAGES), st.lists(st.sampled_from(LINES), min_size=1))
def test_in_any_language_a_text_matches_itself(language, lines):
    text = " ".join(lines)
    assert all(split_words(text, language)) and BM25(language=language).match(text, [text])[0] > 0


@given(st.text())
def test_any_text_has_a_language(text):
    assert detect_language(talk([text])) in LANGUAGES


def test_every_stemmer_exists():
    assert all(content_words("pizza", language) for language in LANGUAGES)


def test_prompts_keep_their_english_wording_and_a_warning_says_so(tiny):
    said = [f"{'AB'[n % 2]}: {line}" for n, line in enumerate(TALKS["ru"])]
    chat = replace(episode("e", said, said), language="ru")
    reply = next(chat.replies())
    assert build_prompt(reply, "x") == build_prompt(replace(reply, language="en"), "x")
    with pytest.warns(LongtalkWarning, match="taken to be 'ru'"):
        assert len(lt.measure([chat], tiny, ["bm25"], placebo=False)) == 2
