"""Tokenizers, chat templates and configurations like those of models that cannot be downloaded."""

import json
import shutil
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
import transformers as tf

import longtalk as lt
from longtalk.errors import LongtalkWarning
from longtalk.evaluation import BertScore
from longtalk.lm import Prompt, vocabulary
from longtalk.lm.check import byte_tokenizer
from longtalk.lm.decoding import as_replies
from longtalk.lm.tokens import Tokens
from longtalk.retrieval.dense import Dense

PROMPT = Prompt("Head.", "Ann: Tea?\n", "Bob:")
JAPANESE = [
    "太郎: 今日は何を食べましたか。",
    "花子: 駅の近くでうどんを食べました。",
    "Now: Ann, Bob 2?",
]


@pytest.fixture
def declared_t5(tmp_path):
    """Makes a folder whose SentencePiece vocabulary is declared to be T5's."""
    spm = pytest.importorskip("sentencepiece")

    def make(**options):
        spm.SentencePieceTrainer.train(
            sentence_iterator=iter(JAPANESE * 5),
            model_prefix=str(tmp_path / "spiece"),
            vocab_size=400,
            hard_vocab_limit=False,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            add_dummy_prefix=False,
            minloglevel=2,
            **options,
        )
        declared = {"tokenizer_class": "T5Tokenizer", "extra_ids": 0, "pad_token": "</s>"}
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(declared))
        tf.GPTNeoXConfig().save_pretrained(tmp_path)
        return spm.SentencePieceProcessor(str(tmp_path / "spiece.model"))

    return make


def test_a_vocabulary_declared_as_t5s_gives_sentencepieces_own_ids(declared_t5, tmp_path):
    own, text = declared_t5(byte_fallback=True), "\n".join(JAPANESE) + "\n\n花子: 🍜  おいしい"
    assert "\n" not in (usual := tf.AutoTokenizer.from_pretrained(tmp_path)).decode(
        usual.encode(text)
    )
    tokens = lt.LanguageModel(tmp_path, device="cpu").tokens
    assert tokens.prompts([text])[0].tolist() == own.encode(text)
    assert tokens.tokenizer.eos_token_id == own.eos_id()
    assert lt.Decoding().stops(tokens.decode(own.encode("はい\n")))
    assert "".join(tokens.pieces(" うどん🍜")) == " うどん🍜"


def test_a_tokenizer_that_cannot_keep_lines_is_refused(declared_t5, tmp_path):
    declared_t5()
    with pytest.raises(lt.LongtalkError, match="does not give its text back"):
        lt.LanguageModel(tmp_path, device="cpu")


def test_one_that_loses_only_rare_characters_is_warned_of(declared_t5, tmp_path):
    declared_t5(user_defined_symbols=["\n", *"TeacksIdtr'."])
    with pytest.warns(LongtalkWarning, match="loses the characters that it does not know"):
        lt.LanguageModel(tmp_path, device="cpu")


def test_a_missing_package_is_named(declared_t5, tmp_path, monkeypatch):
    declared_t5(byte_fallback=True)
    monkeypatch.setattr(vocabulary, "find_spec", lambda name: None)
    with pytest.raises(lt.LongtalkError, match=r"needs sentencepiece: pip install '\.\[ja\]'"):
        lt.LanguageModel(tmp_path, device="cpu")


@pytest.mark.parametrize(
    ("declared", "words"),
    [({}, ["図書館"]), ({"mecab_kwargs": {"mecab_dic": "unidic_lite"}}, ["図書", "館"])],
)
def test_a_japanese_bert_that_names_no_dictionary_gets_ipadic(tmp_path, declared, words):
    pytest.importorskip("ipadic")
    folder, saved = tmp_path / "bert", tmp_path / "saved"
    entries = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "図書館", "図書", "館"]
    sizes = {"hidden_size": 4, "num_attention_heads": 1, "intermediate_size": 4}
    config = tf.BertConfig(vocab_size=len(entries), num_hidden_layers=1, **sizes)
    tf.BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(entries), "utf-8")
    usual = {"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "mecab"}
    (folder / "tokenizer_config.json").write_text(json.dumps(usual | declared))
    encoder = Dense(str(folder)).load()
    assert encoder.tokenizer.tokenize("図書館") == words
    assert BertScore(str(folder), layer=1)._encoder[0].tokenize("図書館") == words
    encoder.save(str(saved), create_model_card=False)
    assert tf.AutoTokenizer.from_pretrained(saved).tokenize("図書館") == words

    before = Dense(str(folder), cache=tmp_path / "cache")
    before.splitting = {}  # This is how the release embedded.
    old = before.embed(["図書館"], query=True)
    new = Dense(str(folder), cache=tmp_path / "cache").embed(["図書館"], query=True)
    assert np.array_equal(old, new) == bool(declared)


def template(answer="", opening="", first="", user="{{ m.content }}"):
    """`answer` stands before a finished answer, and `opening` after the generation prompt."""
    return (
        f"{first}{{% for m in messages %}}[{{{{ m.role }}}}]{{% if m.role == 'assistant' %}}"
        f"{answer}{{{{ m.content }}}}{{% else %}}{user}{{% endif %}}[end]{{% endfor %}}"
        f"{{% if add_generation_prompt %}}[assistant]{{{{ {opening!r} }}}}{{% endif %}}"
    )


def as_chat(text, prompt=PROMPT):
    tokenizer = byte_tokenizer(258)
    tokenizer.chat_template = text
    tokens = Tokens(tokenizer, chat=True)
    return tokens.decode(tokens.prompts([prompt])[0])


def test_a_template_gets_the_same_date_on_any_day(monkeypatch):
    class Later(datetime):
        @classmethod
        def now(cls):
            return cls(2099, 1, 2)

    dated = template(first="{% if strftime_now is defined %}{{ strftime_now('%F') }}{% endif %}")
    today = as_chat(dated)
    monkeypatch.setattr(tf.utils.chat_template_utils, "datetime", Later)
    assert as_chat(dated) == today and today.startswith("<s>2024-07-26[system]")


@pytest.mark.parametrize(
    ("answer", "opening", "expected"),
    [
        ("", "", ""),
        (" ", "", ""),
        ("<|channel|>final<|message|>", "", "<|channel|>final<|message|>"),
        ("", "<think>\n", "<think>\n\n</think>\n\n"),
        ("<think>\n</think>", "<think>\n", "<think>\n</think>"),
        ("", "<think></think>", "<think></think>"),
    ],
)
def test_a_reply_stands_where_an_answer_would(answer, opening, expected):
    assert as_chat(template(answer, opening)).endswith(f"Tea?\n[end][assistant]{expected}Bob:")
    assert as_chat(template(answer, opening), "Hi").endswith(f"Hi[end][assistant]{expected}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (template(opening="<|channel|>analysis<|message|>"), "ends inside a block of reasoning"),
        (template("{{ raise_exception('no') }}<|channel|>"), "ends in a message's header"),
        (template(user=""), "drops, repeats or reorders"),
        (template(user="{{ m.content * 2 }}"), "drops, repeats or reorders"),
        ("{{ raise_exception('Tools only') }}", r"fails \(Tools only\)"),
    ],
)
def test_a_template_with_no_place_for_a_reply_is_refused(text, cause):
    with pytest.raises(lt.LongtalkError, match=f"{cause}.*Use chat=False"):
        as_chat(text)


def test_a_local_models_reasoning_is_counted():
    with pytest.warns(LongtalkWarning, match="1 of 2 replies are missing"):
        as_replies([b"<think>", b"I think so."], "m")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "mistral3"}, "Mistral3Config.*for this kind of AutoModel"),
        ({"model_type": "not_yet_made"}, "does not recognize this architecture"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}}, "code of its own"),
    ],
)
def test_a_model_that_transformers_cannot_open_gets_its_true_cause(
    tiny_model, tmp_path, config, cause
):
    folder = shutil.copytree(tiny_model("llama"), tmp_path / "model")
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(lt.LongtalkError, match=cause) as caught:
        lt.LanguageModel(folder, device="cpu").loglikelihood([("a", " b")])
    assert "connection" not in str(caught.value)


def test_the_caches_copy_of_a_tokenizer_splits_alike_and_needs_no_transformers(tiny, tmp_path):
    texts = ["", " Ann:  tea?\n\n", "麒麟 é 🦒", f"a{tiny.tokens.tokenizer.eos_token}b"]
    plain, cache = Tokens(tiny.tokens.tokenizer), tmp_path / "results.sqlite"
    scores = lt.LanguageModel(tiny.checkpoint.source, cache=cache).loglikelihood([texts[1:3]])
    again = lt.LanguageModel(tiny.checkpoint.source, cache=cache)
    assert (again.window, again.tokens.start) == (tiny.window, plain.start)
    for text in texts:
        assert again.tokens.encode([text])[0].tolist() == plain.encode([text])[0].tolist()
        assert again.tokens.pieces(text) == plain.pieces(text)

    code = f"""import sys, longtalk as lt
lm = lt.LanguageModel({tiny.checkpoint.source!r}, cache={str(cache)!r}, device="cpu")
print(lm.loglikelihood([{texts[1:3]!a}]), {{"torch", "transformers"}} & sys.modules.keys())"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{scores} set()\n"


def test_the_caches_copy_gives_way_to_an_added_token(tiny, tmp_path):
    for _ in range(2):  # The first saves the copy, and the second reads it.
        tokens = lt.LanguageModel(tiny.checkpoint.source, cache=tmp_path / "cache").tokens
        tokens.tokenizer.add_tokens(["zyzzyva"])
        assert len(tokens.encode(["zyzzyva"])[0]) == 1


def test_a_tokenizer_is_not_opened_late_from_a_folder_that_has_changed(tiny, tmp_path):
    folder = shutil.copytree(tiny.checkpoint.source, tmp_path / "model")
    _, late = (lt.LanguageModel(folder, cache=tmp_path / "cache") for _ in range(2))
    (folder / "added_tokens.json").write_text('{"zyzzyva": 49152}')
    with pytest.raises(lt.LongtalkError, match="Open it anew"):
        late.tokens.tokenizer.get_vocab()
