"""Random weights know no format, so whatever fits one here was made to."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import longtalk as lt
from longtalk.dialogue import Memory
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.lm import Decoding, Prompt
from longtalk.lm.cache import digest
from longtalk.lm.decoding import GENERATOR_VERSION
from longtalk.lm.engine.generation import Draft
from longtalk.memory import Choice, PromptedExtractor, PromptedLabeller, PromptedSplitter
from longtalk.memory.extract import extraction_examples
from made_up import Scripted, episode

FREE = Prompt("A test.", "Say something.\n", "Ann:")
SAMPLED = Decoding(max_tokens=12, temperature=1, top_p=0.9, stop=())


def held(pattern):
    return replace(FREE, pattern=pattern)


@pytest.mark.parametrize("shared", [True, False])
def test_each_prompt_of_a_batch_follows_its_own_pattern(tiny_model, shared):
    lm = lt.LanguageModel(tiny_model(), cache=False, share_prefixes=shared)
    patterns = ["yes|no", "[0-9]{3}-[a-f]{2}", "麒麟|🦒"]
    *replies, free = lm.generate([*map(held, patterns), FREE], SAMPLED)
    assert all(map(re.fullmatch, patterns, replies))
    assert [free] == lm.generate([FREE], SAMPLED)


def test_a_pattern_is_in_the_key_and_no_pattern_leaves_the_key_as_it_was(tiny_model, tmp_path):
    lm = lt.LanguageModel(tiny_model(), cache=tmp_path / "cache")
    [ids] = lm.tokens.prompts([FREE])
    lm.cache.write({digest(GENERATOR_VERSION, SAMPLED.settings, lm._identity, ids.tobytes()): b"x"})
    assert [lm.generate([p], SAMPLED) for p in (FREE, held("a"), held("b"))] == [
        ["x"],
        ["a"],
        ["b"],
    ]


def test_a_reply_that_runs_out_of_tokens_keeps_its_whole_lines_and_says_so(tiny):
    for _ in ("computed", "cached"):
        with pytest.warns(LongtalkWarning, match="1 of 1 replies .* ran out of tokens"):
            assert tiny.generate([held(r"1234\n(5{40}\n)?")], SAMPLED) == ["1234"]


def test_a_reply_that_runs_out_of_tokens_in_its_first_line_is_counted_too(tiny):
    for _ in ("computed", "cached"):
        with pytest.warns(LongtalkWarning, match="1 of 2 replies .* ran out of tokens"):
            # Each digit is a token, so the second reply ends just in time.
            assert tiny.generate([held("5{13}"), held("5{12}")], SAMPLED) == ["5" * 12] * 2


def test_a_reply_holds_its_matcher_only_while_it_is_written(tiny):
    draft = Draft(np.array([1]), SAMPLED, tiny.tokens, {0}, "12")
    assert "_matcher" not in vars(draft)
    for token in tiny.tokens.replies(["12"])[0].tolist():
        assert draft._matcher
        draft.add(token)
    assert draft.ended and draft._matcher is None


def test_a_wrong_pattern_is_named(tiny):
    with pytest.raises(LongtalkError, match=r"Cannot follow the pattern '\(a'"):
        tiny.generate([held("(a")])


def follows(lm, pattern, text):
    draft = Draft(np.array([1]), Decoding(max_tokens=9999, stop=()), lm.tokens, {0}, pattern)
    for token in [*lm.tokens.replies([text])[0].tolist(), 0]:
        if draft.ended:
            return token == 0
        if draft.constrain(torch.zeros(lm.config.vocab_size))[token] < 0:
            return False
        draft.add(token)
    return True


def pattern_for(session):
    model = Scripted("none")
    PromptedExtractor(model).extract([session])
    return model.prompts[0].pattern


def test_every_answer_that_an_extractor_is_taught_fits_its_pattern(tiny, sample):
    for session in (own.sessions[0] for own in sample):
        [(_, answer)] = extraction_examples([session])
        assert follows(tiny, pattern_for(session), answer)


@settings(max_examples=10)
@given(st.text("aÉ李 .()[]{}|*+?^$\\/<>#&~-'\"", min_size=1, max_size=8))
def test_a_speakers_name_stays_text_in_a_pattern(tiny, name):
    [session] = episode("e", [f"{name}: Hello."]).sessions
    assert follows(tiny, pattern_for(session), f" event of {name}: It rained.")


@pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
def test_no_answer_of_the_annotator_is_unreadable(tiny):
    [session] = episode("e", ["Ann: I nurse.", "Bob (Jr.): How is the cat?"]).sessions
    pool = [Memory(f"Ann has {n} cats.", "persona", "Ann") for n in range(12)]
    modules = PromptedExtractor(tiny, span=8), PromptedSplitter(tiny), PromptedLabeller(tiny)
    modules[0].extract([session]), modules[1].split(pool[:1])
    modules[2].select([Choice(session.utterances, "Ann", pool[:n]) for n in (0, 1, 12)])
    assert [(module.asked, module.unreadable) for module in modules] == [(1, 0), (1, 0), (2, 0)]
