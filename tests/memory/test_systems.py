import re

import pytest

import longtalk as lt
from longtalk import memory
from longtalk.core import recall, resolve
from longtalk.core.placebo import Strangers
from longtalk.corpora import sample_replies
from longtalk.dialogue import Memory
from longtalk.errors import LongtalkError
from longtalk.files import bundled
from made_up import Scripted, numbered

EPISODES = [numbered("a", 3, 4, 2, 3), numbered("b", 5, 2, 3, 3, speakers=("Cy", "Di"))]


class Hoarder:
    """Keeps all that it sees, and changes its memory in place at every chance."""

    def __init__(self):
        self.sessions = []

    def remember(self, memory, session):
        self.sessions.append(session)
        memory = memory or []
        memory += [u.text for u in session.utterances]
        return memory

    def recall(self, memory, context, speaker):
        self.context, known = context, list(memory)
        memory += [u.text for u in context]
        return known


def test_a_system_recalls_from_the_past_alone_and_its_placebo_from_a_strangers():
    replies, strangers = sample_replies(EPISODES)[::-1], Strangers(EPISODES)
    for found in recall(replies, resolve({"own": Hoarder()}), lt.Setup(strangers=strangers)):
        assert list(found.pieces) == [u.text for s in found.reply.past for u in s.utterances]
        own = {note[0] == found.reply.episode for note in found.pieces}
        assert own == {found.condition == "own"}


def test_each_session_is_remembered_once_and_without_its_gold(sample):
    system = Hoarder()
    recall(sample_replies(sample[:1]), resolve([system]), lt.Setup(placebo=False))
    # The first four are the trial chats that test it for a shared memory.
    assert [session.number for session in system.sessions[4:]] == [1, 2, 3, 4, 5]
    assert not any(session.memories or session.summary for session in system.sessions)
    seen = [*system.context, *(u for session in system.sessions for u in session.utterances)]
    assert not any(u.labels or u.callbacks for u in seen)


def test_a_system_that_recalls_a_retrievers_turn_gets_its_pi(tiny):
    class Last:
        def remember(self, memory, session):
            return session.utterances[-1].line

        def recall(self, memory, context, speaker):
            return [memory]

    # After an even number of utterances, the opener's latest turn is the last utterance alone.
    episodes = [numbered("a", 4, 3), numbered("b", 4, 3)]
    replies = [r for r in sample_replies(episodes) if r.utterance.speaker == "Ann"]
    table = lt.measure(episodes, tiny, [Last(), "recent"], items=replies)
    pi = table.pivot(index="episode", columns="condition", values="pi")
    assert pi["Last"].equals(pi["recent"]) and pi["Last_placebo"].equals(pi["recent_placebo"])
    assert not pi["Last"].equals(pi["Last_placebo"])


def test_the_manuals_own_system_runs_and_is_short(tiny, sample):
    page = bundled("docs/own-system.md").read_text("utf-8")
    code = re.search(r"## A memory that is a value.*?```python\n(.*?)```", page, re.DOTALL)[1]
    assert len(code.splitlines()) <= 20
    code = code.replace('"HuggingFaceTB/SmolLM2-135M"', repr(tiny.checkpoint.source))
    scope = {}
    exec(code.replace('"locomo"', '"sample"'), scope)
    assert scope["pi"]["recalled_tokens"].gt(0).any() and scope["pi"]["condition"].nunique() == 4


@pytest.mark.parametrize(
    ("method", "answer", "cause"),
    [("remember", None, "must return the new memory"), ("recall", "text", "a list of texts")],
)
def test_a_system_that_breaks_the_interface_is_told_how(tiny, method, answer, cause):
    system = Hoarder()
    setattr(system, method, lambda *_: answer)
    with pytest.raises(LongtalkError, match=cause):
        lt.measure(EPISODES, tiny, [system])


class Parts:
    updater = summariser = None

    def __init__(self):
        self.extractor = self.selector = self
        self.extracted = 0

    def extract(self, sessions):
        self.extracted += len(sessions)
        kinds = [("persona", "Ann"), ("personal_event", "Bob"), ("shared_memory", None)]
        return [[Memory(kind, kind, owner) for kind, owner in kinds] for _ in sessions]

    def select(self, choices):
        return [range(len(choice.pool)) for choice in choices]


def test_each_ablation_offers_its_own_part_of_the_bank():
    systems = [memory.SYSTEMS[name](Parts()) for name in ("episode", "no_shared", "individual")]
    session = EPISODES[0].sessions[0]
    assert [s.recall(s.remember(None, session), [], "Bob") for s in systems] == [
        ["Ann: persona", "Bob: personal_event", "shared_memory"],
        ["Ann: persona", "Bob: personal_event"],
        ["Bob: personal_event", "shared_memory"],
    ]


def test_a_reply_is_cued_with_the_memory_and_never_manages_it():
    parts, model = Parts(), Scripted("Hello.")
    chat = memory.Chat(memory.SYSTEMS["individual"](parts), ["Ann", "Bob"])
    for sessions in range(2):
        chat.say("Bob", "Hi.")
        assert chat.reply("Ann", memory.Responder(model)) == "Hello."
        assert parts.extracted == sessions
        chat.end_session()
    assert chat.recalled == {"D1:2": (), "D2:2": ("Ann: persona", "shared_memory")}
    assert model.prompts[1].text.endswith("Earlier:\nAnn: persona\nshared_memory\n\nNow:\nAnn:")
    with pytest.raises(LongtalkError, match="Unknown speaker"):
        chat.say("Cy", "Hi.")
