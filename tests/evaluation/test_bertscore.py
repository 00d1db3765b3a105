import string
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModel, AutoTokenizer, BertConfig, BertModel, BertTokenizer

from longtalk.core.comparison import compare
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.evaluation import BertScore, text_metrics

ROBERTA = "FacebookAI/roberta-base"
PREDICTIONS = ["Pottery calms me down.", "Yes", "We drove to the lake, and it rained all day long."]
REFERENCES = ["I took up pottery to relax.", "Yes, I did!", "Camping was wet."]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGTALK_CACHE", str(tmp_path / "cache"))


def save_tiny(folder, seed=0):
    """A random BERT with 32 positions, whose tokenizer states no length limit."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    BertTokenizer(vocab={word: id for id, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(seed)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 32}
    config = BertConfig(vocab_size=len(words), num_hidden_layers=2, num_attention_heads=1, **sizes)
    model = BertModel(config)
    # Without positions and segments, tokens point anywhere, so that some best matches are negative.
    model.embeddings.position_embeddings.weight.data *= 0.1
    model.embeddings.token_type_embeddings.weight.data *= 0
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def roberta():
    return BertScore(ROBERTA, cache=False)


def by_definition(name, layer, predictions, references, **options):
    """Each text alone through the whole model, then the formula."""
    tokenizer, model = (
        AutoTokenizer.from_pretrained(name, **options),
        AutoModel.from_pretrained(name),
    )

    @torch.no_grad()
    def embed(text):
        output = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        return torch.nn.functional.normalize(output.hidden_states[layer][0], dim=-1)

    rows = []
    for prediction, reference in zip(predictions, references, strict=True):
        similarity = (embed(prediction) @ embed(reference).T).numpy()
        precision, recall = similarity[1:-1].max(1).mean(), similarity[:, 1:-1].max(0).mean()
        rows.append([precision, recall, 2 * precision * recall / (precision + recall)])
    return np.array(rows)


def test_roberta_equals_the_definition_with_a_leading_space(roberta):
    found = roberta.score(PREDICTIONS, REFERENCES)
    assert list(found.columns) == ["precision", "recall", "f1"]
    spaced, bare = (
        by_definition(ROBERTA, 10, PREDICTIONS, REFERENCES, add_prefix_space=choice)
        for choice in (True, False)
    )
    np.testing.assert_allclose(found, spaced, atol=1e-5)
    assert np.abs(bare - spaced).max() > 0.005


def test_roberta_on_empty_and_overlong_text(roberta):
    assert roberta._encoder[0].model_max_length == 512
    with pytest.warns(LongtalkWarning, match="1 of 4 pairs"):
        found = roberta.score(["", "Hi", " \n", "so " * 600], ["Hi", "", "", "so " * 600])
    assert list(found.f1) == pytest.approx([0, 0, 0, 1], abs=1e-5)


def test_rescaling_uses_the_baseline_of_the_layer(roberta):
    from bert_score import __path__ as package

    baseline = np.loadtxt(
        f"{package[0]}/rescale_baseline/en/roberta-base.tsv", delimiter=",", skiprows=1
    )[10, 1:]
    raw = roberta.score(PREDICTIONS, REFERENCES)
    found = BertScore(ROBERTA, rescale=True).score([*PREDICTIONS, ""], [*REFERENCES, "Hi"])
    np.testing.assert_allclose(found[:3], (raw - baseline) / (1 - baseline), atol=1e-4)
    assert list(found.loc[3]) == [0, 0, 0]


@pytest.mark.parametrize(
    "options",
    [{"language": "ja"}, {"model": "somebody/roberta-base", "layer": 10}, {"layer": 99}],
)
def test_rescaling_without_a_baseline_is_an_error(options):
    with pytest.raises(LongtalkError, match="no baseline"):
        BertScore(rescale=True, **options)


def test_defaults_are_those_of_bert_score():
    assert BertScore().variant == "FacebookAI/roberta-large, layer 17, no IDF, not rescaled"
    assert BertScore(language="ja").layer == 9


@pytest.mark.parametrize("layer", [0, 1, 2])
def test_padding_never_wins_a_match(tiny, layer):
    predictions = [*string.ascii_lowercase, "a b c d e f g h"]
    references = [*"z" * 26, "i j k l m n o p q"]
    expected = by_definition(tiny, layer, predictions, references)
    assert (expected[:, 0] < 0).any()
    found = BertScore(tiny, layer=layer).score(predictions, references)
    np.testing.assert_allclose(found[["precision", "recall"]], expected[:, :2], atol=1e-5)


def test_long_text_is_cut_when_the_tokenizer_has_no_limit(tiny):
    with pytest.warns(LongtalkWarning, match="1 of 2 pairs"):
        found = BertScore(tiny, layer=1).score(["a " * 30 + "b " * 500, "a " * 30], ["b c"] * 2)
    assert list(found.loc[0]) == pytest.approx(list(found.loc[1]), abs=1e-6)


def test_each_text_is_embedded_once_and_a_rerun_loads_nothing(tiny, monkeypatch):
    letters = string.ascii_lowercase
    predictions, references = zip(*[(a, b) for a in letters for b in letters], strict=True)
    scorer, rows = BertScore(tiny, layer=1), []
    scorer._encoder[1].register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    cold = scorer.score(predictions, references)
    assert sum(rows) == 26

    monkeypatch.setattr(BertScore, "_encoder", property(lambda _: pytest.fail("It was loaded.")))
    pd.testing.assert_frame_equal(BertScore(tiny, layer=1).score(predictions, references), cold)


def test_cached_scores_import_neither_torch_nor_transformers(tiny):
    expected = BertScore(tiny).score(["a b"], ["b c"]).f1[0]
    BertScore(ROBERTA)
    program = (
        "import sys; from longtalk.evaluation import BertScore;"
        f"BertScore({ROBERTA!r}, rescale=True);"
        f"print(BertScore({tiny!r}).score(['a b'], ['b c']).f1[0]);"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    assert float(subprocess.check_output([sys.executable, "-c", program])) == expected


def test_the_cache_tells_layers_weights_and_sides_apart(tmp_path):
    def precision(seed, layer, *pair):
        scorer = BertScore(save_tiny(tmp_path / "model", seed), layer=layer)
        return scorer.score(pair[:1], pair[1:]).precision[0]

    cases = [(0, 1, "a b", "c"), (0, 2, "a b", "c"), (1, 1, "a b", "c"), (0, 1, "c", "a b")]
    assert len({precision(*case) for case in cases}) == 4


@pytest.mark.parametrize(("convention", "part"), [("standard", "f1"), ("share", "precision")])
def test_through_text_metrics(tiny, convention, part):
    predictions, references = pd.Series(["a b c", "d"], index=[7, 3]), ["a", "d e"]
    table = text_metrics(predictions, references, bertscore=tiny, convention=convention)
    scorer = BertScore(tiny, layer=2)
    assert table.bertscore.to_dict() == scorer.score(predictions, references)[part].to_dict()
    assert table.attrs["bertscore"].startswith(f"{part}; {tiny}, last layer")
    assert text_metrics([], [], bertscore=scorer).shape == (0, 10)


def test_an_empty_reply_stays_in_the_mean(tiny):
    table = text_metrics(["a b", ""] * 5, ["a b"] * 10, bertscore=BertScore(tiny, layer=1))
    rows = table.assign(episode=[*"0011223344"], session=2, reply=range(10), condition="a")
    [means] = compare(rows, "bertscore").itertuples()
    assert (means.mean, means.n) == (pytest.approx(0.5, abs=1e-5), 10)


def test_models_that_cannot_give_a_score(tiny, tmp_path):
    with pytest.raises(LongtalkError, match="has 2 layers, so no layer 3"):
        BertScore(tiny, layer=3).score(["a"], ["b"])
    with pytest.raises(LongtalkError, match="start and an end token"):
        BertScore("HuggingFaceTB/SmolLM2-135M", layer=1).score(["a"], ["b"])
    folder = save_tiny(tmp_path / "short")
    BertConfig.from_pretrained(folder, num_hidden_layers=3).save_pretrained(folder)
    with pytest.raises(LongtalkError, match="lacks 16 weights"):
        BertScore(folder, layer=3).score(["a"], ["b"])
