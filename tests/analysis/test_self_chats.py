import math
import random
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longtalk.analysis import self_chats
from longtalk.dialogue import Memory
from longtalk.errors import LongtalkError
from longtalk.memory import Framework, PromptedExtractor, PromptedSelector, Responder
from longtalk.memory.systems import individual
from made_up import Scripted, numbered

LONG = [numbered(id, *[10] * 6) for id in "abc"]
SAID = LONG[0].sessions[0].utterances


def responder_for(system):
    return Responder(Scripted("Made up."))


class Sessions:
    def remember(self, memory, session):
        return [*(memory or []), session]

    def recall(self, memory, context, speaker):
        return [session.utterances[-1].text for session in memory]


class Openings:
    def __init__(self):
        self.texts = []

    def add(self, session):
        self.texts.append(session.utterances[0].text)

    def search(self, query):
        return self.texts[:1]


def test_self_chat_follows_the_protocol():
    chat = self_chats.carry_on(LONG, [Sessions()], responder_for)["b", "Sessions"]
    assert [s.utterances for s in chat.sessions[:2]] == [s.utterances for s in LONG[1].sessions[:2]]
    # Each session is written with all the earlier ones in memory, the generated ones too.
    ends = [session.utterances[-1] for session in chat.sessions]
    assert len(ends) == 6 and ends[-1].labels == tuple(u.text for u in ends[:-1])
    for session, real in zip(chat.sessions[2:], LONG[1].sessions[2:], strict=False):
        assert session.utterances[:2] == real.utterances[:2]
        assert [u.line for u in session.utterances[2:]] == ["Ann: Made up.", "Bob: Made up."] * 4


def test_self_chats_have_six_sessions_or_as_many_as_the_corpus_has():
    two, three, four, seven = (numbered("a", *[10] * n) for n in (2, 3, 4, 7))
    assert self_chats.long_enough([four, seven]) == LONG[:1]
    assert self_chats.long_enough([two, three, four]) == [four]
    assert not self_chats.long_enough([two])
    [chat] = self_chats.carry_on([four], [Sessions()], responder_for).values()
    assert len(chat.sessions) == 4


def test_episode_starts_from_gold_memories_and_its_lines_keep_their_labels():
    first, *later = numbered("a", 10, 10, 10, 10).sessions
    noted = replace(first, memories=(Memory("I row.", "persona", "Ann"),))
    extractor = PromptedExtractor(Scripted("persona of Bob: Bob sails."))
    system, model = Framework(extractor, PromptedSelector(Scripted("1")), None), Scripted("Yes.")
    episodes = [replace(LONG[0], sessions=(noted, *later))]
    [chat] = self_chats.carry_on(episodes, [system], lambda _: Responder(model)).values()
    assert extractor.asked == 1  # the third session alone
    assert {u.labels for u in chat.sessions[2].utterances[2:]} == {("Ann: I row.",)}
    assert "\n(Ann: I row.) Ann: Yes.\n\nEarlier:\nAnn: I row.\n" in model.prompts[1].text
    assert ("Bob sails.",) in {u.labels for u in chat.sessions[3].utterances}


def test_no_label_shows_an_individual_responder_the_other_speakers_memories():
    first, *later = numbered("a", 10, 10, 10).sessions
    notes = Memory("I row.", "persona", "Ann"), Memory("They met.", "shared_memory")
    selector = PromptedSelector(Scripted("1"))
    selector.select = lambda choices: [[*range(len(choice.pool))] for choice in choices]
    system, model = Framework(None, selector, None, individual), Scripted("Yes.")
    episodes = [replace(LONG[0], sessions=(replace(first, memories=notes), *later))]
    self_chats.carry_on(episodes, [system], lambda _: Responder(model))
    anns, bobs = ([prompt.text for prompt in model.prompts[n::2]] for n in (0, 1))
    assert "(Ann: I row. They met.) Ann: Yes." in anns[1]
    assert all("(They met.) Ann: Yes." in text and "I row." not in text for text in bobs)


def test_a_store_is_made_anew_for_each_episode():
    chats = self_chats.carry_on(LONG, [Openings], responder_for)
    for episode in LONG:
        recalled = {line for u in chats[episode.id, "Openings"].utterances for line in u.labels}
        assert recalled == {episode.utterances[0].text}


@pytest.mark.parametrize(
    ("systems", "cause"), [(["bm25"], "no memory system"), ([Sessions(), Sessions()], "is taken")]
)
def test_a_wrong_list_of_systems_is_named(systems, cause):
    with pytest.raises(LongtalkError, match=cause):
        self_chats.carry_on(LONG, systems, responder_for)


@given(st.integers(4, 10), st.integers())
def test_scrambling_keeps_the_lines_and_the_turns_but_no_predecessor(length, seed):
    said = SAID[:length]
    mixed = self_chats.scrambled(said, random.Random(seed))
    assert [u.speaker for u in mixed] == [u.speaker for u in said]
    assert sorted(u.text for u in mixed) == sorted(u.text for u in said)
    assert set(pairwise(u.text for u in mixed)).isdisjoint(pairwise(u.text for u in said))


def test_coherence_is_the_net_pi_of_the_predecessor_and_an_echo_gains_nothing(tiny):
    def coherence(*texts):
        said = [replace(u, text=text) for u, text in zip(SAID, texts, strict=False)]
        return self_chats.coherence(tiny, LONG[0], said)

    def after(line):
        prompt = f"A conversation between Ann and Bob.\n\nNow:\nAnn: {line}\nBob:"
        return tiny.token_logprobs([(prompt, " Why not")])[0].mean()

    fresh, echo, silent = (coherence("Tea?", "No.", "", last) for last in ("Why not", "Tea?", ""))
    assert fresh == pytest.approx(after("") - after("Tea?"), abs=1e-4) and abs(fresh) > 0.01
    assert echo == 0 and math.isnan(silent)
    assert math.isnan(coherence("Tea?", "No.", "Why not"))
