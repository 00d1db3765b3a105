import json
import shutil
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from longtalk.core.prompts import build_prompt
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.lm import Decoding, Generator, LanguageModel, Prompt
from longtalk.lm.decoding import Refused
from longtalk.lm.engine import kernels
from longtalk.lm.engine.generation import Draft, grow

PROMPTS = [
    "Ann: Did you water the beans?\nBob:",
    "Hi",
    "Ann: I went to the coast last week, and it rained on every single day of the trip.\n"
    "Bob: That is a pity. Did you get out at all?\nAnn:",
    "Bob: Tea or coffee?\nAnn:",
]
GREEDY = Decoding(max_tokens=6, stop=())
SAMPLED = replace(GREEDY, temperature=1.0, top_p=0.9)


def lively(folder, **options):
    """Freshly initialised weights are so small that a model ignores most of its prompt."""
    lm = LanguageModel(folder, **{"cache": False, **options})
    generator = torch.Generator().manual_seed(0)
    for weight in lm.model.parameters():
        if weight.dim() == 2:
            weight.data.normal_(0, 0.3, generator=generator)
    _ = lm.shares_prefixes  # its trial must come before any hook
    return lm


@torch.inference_mode()
def plainly(lm, ids, tokens=GREEDY.max_tokens):
    """Greedy text by one whole pass for each token: no batch, padding or cache."""
    made = []
    for _ in range(tokens):
        logits = lm.model(torch.tensor([[*ids, *made]]), use_cache=False).logits
        made.append(int(logits[0, -1].argmax()))
    return lm.tokens.decode(made).strip()


def passes(lm):
    """The shapes of the model's inputs from now on."""
    shapes = []
    embedding = lm.model.get_input_embeddings()
    embedding.register_forward_pre_hook(lambda _, inputs: shapes.append(tuple(inputs[0].shape)))
    return shapes


def dictate(lm, ids):
    """Make the model write these tokens, one a pass."""
    script = iter(ids)

    def favour(_module, _inputs, output):
        output.logits[..., next(script)] = 1e4

    lm.model.register_forward_hook(favour)


def with_generation_config(folder, copy, **settings):
    shutil.copytree(folder, copy)
    (copy / "generation_config.json").write_text(json.dumps(settings))
    return copy


@pytest.fixture
def llama(tiny_model):
    return lively(tiny_model("llama"))


@pytest.mark.parametrize("kind", ["llama", "gpt2", "neox", "gemma2", "mamba"])
def test_batches_without_sharing_equal_plain_passes(tiny_model, kind):
    lm = lively(tiny_model(kind), batch_tokens=128, share_prefixes=False)
    expected = [plainly(lm, ids.tolist()) for ids in lm.tokens.prompts(PROMPTS)]
    shapes = passes(lm)
    assert lm.generate(PROMPTS, GREEDY) == expected
    assert len(set(expected)) == len(PROMPTS)
    assert max(rows for rows, _ in shapes) > 1
    assert lm.generate(PROMPTS, GREEDY, batch_size=1) == expected


@pytest.mark.parametrize("kind", ["llama", "gpt2", "neox", "gemma2", "mistral", "qwen2"])
@pytest.mark.parametrize(("batch_size", "batch_tokens"), [(1, 512), (3, 5), (32, 128)])
def test_replies_to_shared_prefixes_equal_plain_passes(
    tiny_model, monkeypatch, kind, batch_size, batch_tokens
):
    lm = lively(tiny_model(kind), batch_tokens=batch_tokens)
    prompts = [*PROMPTS, *(PROMPTS[0] + more for more in (" Yes", " Yes, I did", " No"))]
    whole = [plainly(lm, ids.tolist()) for ids in lm.tokens.prompts(prompts)]
    # They end at different steps, so that slots are taken over.
    decoding = replace(GREEDY, stop=[whole[0][8:12], whole[2][1:5], whole[4][14:18]])
    assert lm.shares_prefixes
    for lacking in ((), ("ONEDNN", "FBGEMM")):
        for name in lacking:
            monkeypatch.setattr(kernels, name, False)
        replies = lm.generate(prompts, decoding, batch_size=batch_size)
        assert replies == list(map(decoding.cut, whole))


def test_a_shared_prefix_is_read_once(llama):
    prompts = [PROMPTS[2] + word for word in (" tea", " cake", " jam")]
    shapes = passes(llama)
    llama.generate(prompts, Decoding(max_tokens=1), batch_size=2)
    assert sum(width for _, width in shapes) == llama.tokens.count(PROMPTS[2]) + 3


LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [9.0] * 4}
THRESHOLDS = {
    "phi3": {"original_max_position_embeddings": 20, "rope_parameters": LONG_ROPE},
    "llama": {
        "rope_parameters": LONG_ROPE | {"original_max_position_embeddings": 20, "factor": 2.0}
    },
    "llama4_text": {
        "floor_scale": 20,
        "attn_scale": 9.0,
        "attention_chunk_size": 20,
        "no_rope_layers": [1, 0],
        "head_dim": 8,
        "intermediate_size_mlp": 32,
        "num_local_experts": 2,
    },
    "doge": {"keep_window_size": 20},
    "deepseek_v32": {"index_topk": 20, "index_n_heads": 2, "q_lora_rank": 8, "kv_lora_rank": 8},
}


@pytest.mark.parametrize("family", THRESHOLDS)
def test_rows_past_a_long_context_threshold_are_as_if_alone(tiny_model, tmp_path, family):
    folder = shutil.copytree(tiny_model("llama"), tmp_path / family)
    config = AutoConfig.for_model(
        family,
        vocab_size=49152,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=2,
        **THRESHOLDS[family],
    )
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    with pytest.warns(LongtalkWarning, match="cannot share prefixes"):
        lm = lively(folder)
    prompts = [*PROMPTS, "a" + " b" * 17, "c" + " d" * 24]  # one crosses it as it is written
    expected = [plainly(lm, ids.tolist()) for ids in lm.tokens.prompts(prompts)]
    if family == "doge":  # Its own cache breaks ties between keys otherwise than a whole pass does.
        expected = lm.generate(prompts, GREEDY, batch_size=1)
    assert lm.generate(prompts, GREEDY) == expected
    pairs = [(prompt, " yes and no") for prompt in prompts]
    alone = [lm.loglikelihood([pair])[0] for pair in pairs]
    assert lm.loglikelihood(pairs) == pytest.approx(alone, abs=1e-3)


def test_a_finished_row_leaves_the_batch_without_disturbing_the_rest(tiny_model, llama):
    whole = llama.generate(PROMPTS, GREEDY)
    early = replace(GREEDY, stop=[whole[2][1:5]])
    shapes = passes(llama)
    assert llama.generate(PROMPTS, early) == [early.cut(text) for text in whole]
    assert shapes[-1] == (1, 3)
    plain = lively(tiny_model("llama"), share_prefixes=False)
    assert plain.generate(PROMPTS, early) == [early.cut(text) for text in whole]


@pytest.mark.parametrize(
    ("written", "stop", "reply"),
    [
        (" Yes.\nAnn: No.", ["\n"], "Yes."),
        (" Yes.<|endoftext|> No.", ["\n"], "Yes."),
        (" Yes.\nAnd no.\nAnn: Oh", ["Ann:", "\nAnn"], "Yes.\nAnd no."),
        (" 猫が好き\n犬", ["\n"], "猫が好き"),
    ],
)
def test_a_reply_ends_with_the_utterance(llama, written, stop, reply):
    dictate(llama, llama.tokens.tokenizer.encode(written))
    assert llama.generate(["Bob:"], Decoding(stop=stop)) == [reply]


@pytest.mark.parametrize("written", ["<|endoftext|>", " \nAnn: No."])
def test_an_empty_reply_is_counted_and_never_borrows_the_next_line(llama, written):
    dictate(llama, llama.tokens.tokenizer.encode(written))
    with pytest.warns(LongtalkWarning, match="1 of 1 replies are empty"):
        assert llama.generate(["Bob:"]) == [""]


@pytest.mark.parametrize("share", [True, False])
def test_only_end_tokens_are_taken_from_the_checkpoint(tiny_model, llama, tmp_path, share):
    words = llama.tokens.tokenizer.encode(" one two three")
    folder = with_generation_config(
        tiny_model("llama"),
        tmp_path / "opinionated",
        eos_token_id=[0, words[2]],
        do_sample=True,
        temperature=5.0,
        top_k=2,
        repetition_penalty=9.0,
        min_new_tokens=20,
        num_beams=2,
    )
    lm = lively(folder, share_prefixes=share)
    for decoding in (GREEDY, SAMPLED):
        assert lm.generate(PROMPTS, decoding) == llama.generate(PROMPTS, decoding)
    dictate(lm, words)
    assert lm.generate(["Bob:"]) == ["one two"]
    assert lm.model.generation_config.top_k == 2


def test_a_sample_depends_on_its_seed_and_prompt_alone(llama):
    state = torch.get_rng_state()
    together = llama.generate(PROMPTS, SAMPLED)
    assert torch.equal(state, torch.get_rng_state())
    assert llama.generate(PROMPTS[::-1], SAMPLED, batch_size=3) == together[::-1]
    assert [llama.generate([prompt], SAMPLED)[0] for prompt in PROMPTS] == together
    assert set(llama.generate(PROMPTS, replace(SAMPLED, seed=1))).isdisjoint(together)


@pytest.mark.parametrize("stop", ["\n", "tea, ", "ea", "and 🙂"])
def test_a_draft_ends_with_the_token_that_completes_a_stop(llama, stop):
    ids = llama.tokens.tokenizer.encode(" Some tea, cake and 🙂 for\nyou all")
    draft = Draft(np.array([1]), Decoding(stop=[stop]), llama.tokens, set(), "")
    while not draft.ended:
        draft.add(ids.pop(0))
    assert stop in llama.tokens.decode(draft.written)
    assert stop not in llama.tokens.decode(draft.written[:-1])


def test_a_batch_draws_what_torch_draws_for_each_row_alone(llama):
    logits = torch.randn(40, 300, generator=torch.Generator().manual_seed(0)) * 2
    decoding = replace(GREEDY, temperature=0.5)
    drafts, twins = (
        [Draft(np.array([row]), decoding, llama.tokens, set(), "") for row in range(40)]
        for _ in "ab"
    )
    seeds = [torch.Generator().manual_seed(int(twin.random.integers(2**63))) for twin in twins]
    grow(drafts, logits)
    assert [draft.written for draft in drafts] == [
        torch.multinomial(row.softmax(-1), 1, generator=seed).tolist()
        for row, seed in zip(logits / 0.5, seeds, strict=True)
    ]


@pytest.mark.parametrize("narrow", [{"top_p": 1e-9}, {"temperature": 1e-5}])
def test_narrow_sampling_is_greedy(llama, narrow):
    assert llama.generate(PROMPTS, replace(SAMPLED, **narrow)) == llama.generate(PROMPTS, GREEDY)


@pytest.mark.parametrize("share", [True, False])
def test_the_repetition_penalty_covers_the_prompt(tiny_model, share):
    llama = lively(tiny_model("llama"), share_prefixes=share)
    (tea,), (cake,), (jam,) = map(llama.tokens.tokenizer.encode, [" tea", " cake", " jam"])
    end = llama.tokens.tokenizer.eos_token_id

    def prefer(_module, _inputs, output):
        output.logits[...] = 0
        output.logits[..., [tea, cake, end, jam]] = torch.tensor([9.0, 8.0, 7.0, 6.0])

    llama.model.register_forward_hook(prefer)
    penalised = replace(GREEDY, repetition_penalty=2)
    assert llama.generate(["Hi", "I would like some tea"], penalised) == ["tea cake", "cake"]


def test_a_trailing_space_belongs_to_the_reply(llama):
    assert llama.generate(["Bob: "], GREEDY) == llama.generate(["Bob:"], GREEDY)


def test_a_long_prompt_loses_its_oldest_tokens_and_keeps_its_bos(tiny_model):
    lm = lively(tiny_model("llama"), window=16)
    lm.tokens.start = [1]
    ids = lm.tokens.prompts([PROMPTS[2]])[0].tolist()
    with pytest.warns(LongtalkWarning, match="1 prompts lost their oldest tokens"):
        assert lm.generate(PROMPTS[1:3], GREEDY)[1] == plainly(lm, [1, *ids[-9:]])
    with pytest.raises(LongtalkError, match="no room for a prompt"):
        lm.generate(PROMPTS, Decoding(max_tokens=15))


@pytest.mark.parametrize("layout", ["before_context", "before_reply"])
def test_a_long_prompt_loses_its_oldest_context_and_keeps_what_was_recalled(
    tiny_model, llama, sample, layout
):
    reply = next(reply for reply in sample[0].replies() if reply.position == 6)
    whole, short = (
        build_prompt(reply, "Ann: I keep bees.\n\nBob: I fly kites.", max_context=n, layout=layout)
        for n in (None, 2)
    )
    narrow = lively(tiny_model("llama"), window=llama.tokens.count(short.text) + GREEDY.max_tokens)
    with pytest.warns(LongtalkWarning, match="lost their oldest"):
        assert narrow.generate([whole], GREEDY) == llama.generate([short], GREEDY)
        assert narrow.loglikelihood([(whole, " a")]) == llama.loglikelihood([(short, " a")])


def test_a_reply_that_is_reasoning_is_missing(llama):
    dictate(llama, llama.tokens.tokenizer.encode("<think> Hm\n"))
    with pytest.warns(LongtalkWarning, match="1 of 1 replies are missing"):
        [reply] = llama.generate(["Bob:"])
    assert isinstance(reply, Refused)


def test_prompts_of_very_different_lengths_do_not_share_a_batch(tiny_model):
    lm = lively(tiny_model("llama"), batch_tokens=20, share_prefixes=False)
    shapes = passes(lm)
    lm.generate(["Hi", PROMPTS[2], "Oh"], Decoding(max_tokens=1))
    assert sum(rows * width for rows, width in shapes) == lm.tokens.count(PROMPTS[2]) + 2
    assert shapes[-1] == (2, 1)


def test_the_batch_shrinks_when_memory_runs_out(llama):
    expected = llama.generate(PROMPTS, SAMPLED)

    def overflow(_module, inputs):
        if inputs[0].shape in [(1, 4), (1, 2)]:  # after the first token has been drawn
            raise torch.OutOfMemoryError("CUDA out of memory")

    llama.model.register_forward_pre_hook(overflow)
    assert llama.generate(PROMPTS, SAMPLED) == expected


def test_the_prompts_pass_shrinks_too(llama):
    expected = llama.generate(PROMPTS, SAMPLED)

    def overflow(_module, inputs):
        if inputs[0].shape[1] > 6:
            raise torch.OutOfMemoryError("CUDA out of memory")

    llama.model.register_forward_pre_hook(overflow)
    assert llama.generate(PROMPTS, SAMPLED) == expected


def test_a_weight_that_is_changed_in_place_takes_effect(llama):
    before = llama.generate(PROMPTS, GREEDY)
    llama.model.model.layers[1].mlp.down_proj.weight.data.neg_()
    expected = [plainly(llama, ids.tolist()) for ids in llama.tokens.prompts(PROMPTS)]
    assert llama.generate(PROMPTS, GREEDY) == expected != before


def test_logits_that_are_not_finite_are_an_error(llama):
    llama.model.lm_head.weight.data[5] = float("nan")
    with pytest.raises(LongtalkError, match="not finite"):
        llama.generate(PROMPTS)


def test_finished_batches_outlive_an_interrupt_and_a_warm_run_loads_no_weights(
    tiny_model, tmp_path
):
    folder, cache = tiny_model("llama"), tmp_path / "results.sqlite"
    lm = lively(folder, cache=cache)
    shapes = passes(lm)

    def interrupt(*_):
        if len(shapes) > GREEDY.max_tokens:
            raise KeyboardInterrupt

    hook = lm.model.register_forward_pre_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        lm.generate(PROMPTS, GREEDY, batch_size=3)
    hook.remove()
    shapes.clear()
    replies = lm.generate(PROMPTS, GREEDY)
    assert set(shapes[1:]) == {(1, 1)}

    warm = LanguageModel(folder, cache=cache)
    assert warm.generate(iter(PROMPTS), replace(GREEDY, temperature=0, stop=[])) == replies
    assert warm.generate([]) == []
    assert "model" not in vars(warm)


def test_every_setting_is_in_the_cache_key_and_the_record(tiny_model, tmp_path, models_used):
    lm = lively(tiny_model("llama"), cache=tmp_path / "results.sqlite")
    lm.generate(["Hi"], SAMPLED)
    shapes = passes(lm)
    changes = {
        "max_tokens": 2,
        "temperature": 0.5,
        "top_p": 0.5,
        "repetition_penalty": 1.5,
        "stop": ["@@"],
        "seed": 7,
    }
    assert changes.keys() == SAMPLED.settings.keys()
    for name, value in changes.items():
        shapes.clear()
        lm.generate(["Hi"], replace(SAMPLED, **{name: value}))
        assert shapes, name
        recorded = [use.get("decoding") for use in json.loads(json.dumps(models_used))]
        assert {**SAMPLED.settings, name: value} in recorded


@pytest.mark.parametrize(
    "setting",
    [
        {"max_tokens": 0},
        {"max_tokens": 2.5},
        {"temperature": -1},
        {"temperature": float("inf")},
        {"temperature": "0.7"},
        {"top_p": 0},
        {"top_p": 1.1},
        {"repetition_penalty": 0},
        {"stop": "\n\n"},
        {"stop": [""]},
        {"stop": {"a", "b"}},
        {"seed": None},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(LongtalkError, match=f"^{next(iter(setting))} cannot be"):
        Decoding(**setting)


def test_misuse_is_refused(llama):
    assert isinstance(llama, Generator)
    with pytest.raises(FrozenInstanceError):
        GREEDY.seed = 1
    for arguments, cause in [
        (["Hi"], "a single one"),
        ([[("Hi", " there")]], "it holds"),
        ([["Hi"], {"seed": 1}], "must be a Decoding"),
    ]:
        with pytest.raises(LongtalkError, match=cause):
            llama.generate(*arguments)
    with pytest.raises(LongtalkError, match="batch_size"):
        llama.generate(["Hi"], batch_size=0)


def test_a_real_model_writes_what_transformers_does(smol):
    expected = []
    for ids in smol.tokens.prompts(PROMPTS[::3]):
        made = smol.model.generate(torch.tensor([ids.tolist()]), max_new_tokens=12, do_sample=False)
        expected.append(smol.tokens.decode(made[0, len(ids) :]).strip().partition("\n")[0].strip())
    assert smol.generate(PROMPTS[::3], Decoding(max_tokens=12)) == expected
    assert all(expected)


def test_a_chat_model_answers_from_recalled_text():
    lm = LanguageModel("HuggingFaceTB/SmolLM2-135M-Instruct", chat=True, cache=False)
    names = ["Biscuit", "Rex"]
    prompts = [
        Prompt(
            "A conversation between Ann and Bob.",
            f"Earlier:\nBob: My dog is called {name}.\n\nNow:\nAnn: What is your dog called?\n",
            "Bob:",
        )
        for name in names
    ]
    for name, reply in zip(names, lm.generate(prompts, Decoding(max_tokens=16)), strict=True):
        assert name in reply
        assert not any(stray in reply for stray in ("\n", "<|", "Bob:"))


@pytest.mark.parametrize("stop", [(), ("\n",), (" for\nyou", "jam"), (", cake or",)])
def test_a_streamed_reply_comes_in_pieces_that_make_up_what_generate_gives(llama, stop):
    ids = llama.tokens.tokenizer.encode(" Some tea, cake and 🙂 for\nyou all")
    decoding, pieces = Decoding(max_tokens=len(ids), stop=stop), []
    dictate(llama, ids * 2)
    reply = llama.stream("Ann:", decoding, on_text=pieces.append)
    assert reply == "".join(pieces) == decoding.cut("Some tea, cake and 🙂 for\nyou all")
    assert len(pieces) > 4 and all(pieces)


def test_prompts_that_are_read_side_by_side_get_the_same_replies(tiny_model, monkeypatch):
    lm, threads = lively(tiny_model("qwen2"), batch_tokens=4), torch.get_num_threads()
    alone = lm.generate(PROMPTS, GREEDY)
    monkeypatch.setattr("longtalk.lm.engine.generation.lanes_for", lambda tokens: 3)
    assert lm.generate(PROMPTS, GREEDY) == alone and torch.get_num_threads() == threads


@pytest.mark.parametrize("beams", [1, 3])
def test_beams_and_the_ban_on_repeats_are_those_of_transformers(llama, beams):
    shared = {"repetition_penalty": 1.5}
    ours = llama.generate(PROMPTS, replace(GREEDY, beams=beams, no_repeat_ngram=1, **shared))
    for ids, text in zip(llama.tokens.prompts(PROMPTS), ours, strict=True):
        how = {"num_beams": beams, "no_repeat_ngram_size": 1, "max_new_tokens": 6, **shared}
        [theirs] = llama.model.generate(torch.tensor([ids.tolist()]), **how)
        assert text == llama.tokens.decode(theirs[len(ids) :].tolist()).rstrip("\ufffd").strip()


def test_the_ban_on_repeats_covers_the_prompt_and_leaves_other_keys_as_they_were(smol):
    prompt, once = "red cat, red cat, red cat, red", Decoding(max_tokens=1)
    assert smol.generate([prompt], once) == ["cat"]
    assert smol.generate([prompt], replace(once, no_repeat_ngram=3)) != ["cat"]
    assert not {"beams", "no_repeat_ngram"} & once.settings.keys()


def test_a_beam_ends_at_a_stop_string_and_neither_samples_nor_follows_a_pattern(smol):
    searching = Decoding(max_tokens=12, beams=3)
    assert smol.generate(["One, two, three,"], replace(searching, stop=(",",))) == ["four"]
    with pytest.raises(LongtalkError, match="does not sample"):
        replace(searching, temperature=0.7)
    with pytest.raises(LongtalkError, match="cannot follow a pattern"):
        smol.generate([Prompt("Count.", "One,", pattern="two")], searching)
