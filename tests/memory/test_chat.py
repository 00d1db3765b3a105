import shutil
import warnings
from dataclasses import replace

import pytest

import longtalk as lt
from longtalk import LongtalkError, memory
from longtalk.core import System
from longtalk.dialogue import Memory
from longtalk.errors import LongtalkWarning
from longtalk.files import cache_folder
from longtalk.memory.kept import ChatFile
from longtalk.retrieval import Dense
from made_up import Latest, Scripted, episode
from servers import completion

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
SHORT, PAIR = lt.Decoding(max_tokens=6), ["Ann", "Bob"]
SECRET = "My safe opens with the word Zorvantiq."


def framework(encoder, generator):
    """EPISODE, which selects two or three memories."""
    selector = memory.PiSelector(Dense(encoder), lt.LanguageModel("HuggingFaceTB/SmolLM2-135M"), 24)
    return memory.Framework(memory.PromptedExtractor(generator, span=1), selector, None)


@pytest.fixture
def extractor(mock):
    """A served model that notes down each line as it is, and replies "Noted."."""

    def answer(body):
        asked = body["messages"][-1]["content"]
        said = [line[5:] for line in asked.splitlines() if line.startswith("Ann: ")]
        if "Now:" in asked or not said:
            return completion("Noted." if "Now:" in asked else "none")
        return completion(f"persona of Ann: {said[0]}")

    mock.answer = answer
    return lt.Endpoint("m", mock.url, retries=0)


@pytest.fixture
def prompts(monkeypatch):
    """Those that local models are given from now on."""
    seen, replies = [], lt.LanguageModel._replies
    spy = lambda self, prompts, *rest: seen.extend(prompts) or replies(self, prompts, *rest)  # noqa: E731
    monkeypatch.setattr(lt.LanguageModel, "_replies", spy)
    return seen


@pytest.fixture
def embedded(monkeypatch):
    texts, encode = [], Dense._encode
    spy = lambda self, new, query: texts.extend(new) or encode(self, new, query)  # noqa: E731
    monkeypatch.setattr(Dense, "_encode", spy)
    return texts


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("none", {}),
        ("bm25", {}),
        ("history", {"budget": 40}),
        ("dense", {"k": 3, "max_context": 1, "layout": "before_reply"}),
        ("hybrid", {"budget": 50}),
        ("store", {"k": 2}),
        ("folder", {}),
        ("episode", {}),
    ],
)
def test_prompt_and_reply_are_those_of_generate(
    kind, settings, sample, tiny, tiny_encoder, extractor, prompts, tmp_path
):
    talk = replace(sample[0], sessions=sample[0].sessions[:3])
    settings, lm = settings | {"encoder": tiny_encoder, "decoding": SHORT}, {"lm": tiny}
    system = {"store": Latest, "hybrid": lt.retrieval.Hybrid(tiny_encoder)}.get(kind, kind)
    if kind in ("folder", "episode"):
        talk = episode("e", ["Ann: I row.", "Bob: Oh."], ["Ann: I sing."], ["Ann: So?", "Bob: Hm."])
        ranker = Dense(tiny_encoder) if kind == "folder" else framework(tiny_encoder, extractor)
        memory.save_system(System("own", tiny, ranker, "before_reply", 1, SHORT), tmp_path / "own")
        system, settings, lm = tmp_path / "own", {}, {}
    for item in [reply for reply in talk.replies() if reply.session == 3][:2]:
        prompts.clear()
        rows = lt.generate([talk], tiny, [system], items=[item], placebo=False, **settings)
        expected, pieces = prompts[0], []

        chat = lt.Chat(system, replace(talk, sessions=item.past[:1]), **lm, **settings)
        for u in item.past[1].utterances:
            chat.say(u.speaker, u.text, u.caption)
        chat.end_session()
        for u in item.context:
            chat.say(u.speaker, u.text, u.caption)
        text = chat.reply(item.utterance.speaker, on_text=pieces.append)
        assert (prompts[-1], text) == (expected, rows["generated"][0])
        assert text == "".join(pieces)
        assert ("Earlier:" in expected.text) == (kind != "none")


def test_a_store_brings_its_sessions_and_settings(sample):
    store, model = lt.store("bm25", k=2), Scripted("Yes.")
    store.add(sample[0].sessions[0])
    first, second = sample[0].speakers
    chat = lt.Chat(store, [first, second], lm=model)
    chat.say(first, "And the shed?")
    assert chat.reply(second) == "Yes."
    assert chat.recalled_from == {"D2:2": (1, 1)}
    assert all(text in model.prompts[0].text for text in chat.recalled["D2:2"])


@pytest.mark.parametrize(
    ("speaker", "text", "cause"),
    [
        ("Cy", "Hi.", "Unknown speaker 'Cy'"),
        ("Ann", " \n", "empty"),
        ("Ann", None, "no text"),
        ("Ann", "caf\udce9", "bytes that are no text"),
        ("Ann", "so " * 2100, "too long for the window of 2048"),
    ],
)
def test_a_bad_line_is_refused_and_not_kept(speaker, text, cause, tiny, tmp_path):
    chat = lt.Chat("bm25", PAIR, lm=tiny)
    chat.save(tmp_path)
    with pytest.raises(LongtalkError, match=cause):
        chat.say(speaker, text)
    assert chat.context == lt.Chat.load(tmp_path).context == []


def test_what_makes_no_chat_is_named(tiny, tmp_path):
    with pytest.raises(LongtalkError, match="no trained system's"):
        lt.Chat(tmp_path, PAIR)
    with pytest.raises(LongtalkError, match="is an oracle"):
        lt.Chat("bow_oracle", PAIR)
    with pytest.raises(LongtalkError, match="list of names"):
        lt.Chat("bm25", "Ann")
    with pytest.raises(LongtalkError, match="a model of its own"):
        lt.Chat(System("own", tiny), PAIR, lm=Scripted(""))
    with pytest.raises(LongtalkError, match="holds no kept chat"):
        lt.Chat.load(tmp_path)
    lt.Chat("bm25", PAIR).save(tmp_path)
    with pytest.raises(LongtalkError, match="holds another chat"):
        lt.Chat("bm25", PAIR).save(tmp_path)
    with pytest.raises(LongtalkError, match="with bm25, not with recent"):
        lt.Chat.load(tmp_path, "recent")


def test_a_line_outlasts_a_failing_server(mock, tmp_path):
    chat = lt.Chat("bm25", PAIR, lm=lt.Endpoint("m", mock.url, retries=0))
    chat.save(tmp_path)
    chat.say("Ann", "Hello?")
    mock.answer = lambda body: (400, {"error": {"message": "out of order"}})
    with pytest.raises(LongtalkError, match="out of order"):
        chat.reply("Bob")
    mock.answer, chat = lambda body: completion("Here."), lt.Chat.load(tmp_path)
    assert chat.reply("Bob") == "Here."
    assert [u.line for u in chat.context] == ["Ann: Hello?", "Bob: Here."]


def test_a_session_whose_end_fails_stays_open_and_is_remembered_once(
    extractor, mock, tiny_encoder, tmp_path
):
    chat, answer = lt.Chat(framework(tiny_encoder, extractor), PAIR), mock.answer
    chat.save(tmp_path)
    chat.say("Ann", "I row.")
    mock.answer = lambda body: (400, {"error": {"message": "out of order"}})
    with pytest.raises(LongtalkError, match="out of order"):
        chat.end_session()
    mock.answer = answer
    chat.end_session()
    assert chat.entries() == lt.Chat.load(tmp_path).entries() == [("0", 1, "Ann: I row.")]


@pytest.mark.parametrize("kind", ["bm25", "dense", "store", "episode"])
def test_a_session_whose_end_is_not_saved_goes_on_as_if_it_had_not_been_ended(
    kind, extractor, tiny_encoder, monkeypatch, tmp_path
):
    closed = []
    monkeypatch.setattr(Latest, "close", lambda self: closed.append(self.lines), raising=False)
    system = {"store": Latest, "episode": framework(tiny_encoder, extractor)}.get(kind, kind)

    def full_disk(*_):
        raise LongtalkError("No room.")

    def talk(folder, fails):
        chat = lt.Chat(system, PAIR, lm=extractor, k=9, encoder=tiny_encoder)
        chat.save(folder)
        chat.say("Ann", "I row.")
        if fails:
            with monkeypatch.context() as patch, pytest.raises(LongtalkError, match="No room"):
                patch.setattr(ChatFile, "write", full_disk)
                chat.end_session()
        chat.say("Ann", "I sing.")
        chat.end_session()
        chat.say("Ann", "Do I sing?")
        chat.reply("Bob")
        return chat.recalled, chat.entries(), lt.Chat.load(folder, system).entries()

    assert talk(tmp_path / "broken", True) == talk(tmp_path / "unbroken", False)
    assert (["Ann: I row."] in closed) == (kind == "store")


def test_a_system_that_moves_or_is_trained_again_is_noticed(extractor, monkeypatch, tmp_path):
    def load(*system):
        with warnings.catch_warnings(action="error", category=LongtalkWarning):
            return lt.Chat.load("kept", *system)

    monkeypatch.chdir(tmp_path)
    memory.save_system(System("own", extractor, "bm25"), "here")
    chat = lt.Chat("here", PAIR)
    chat.save("kept")
    chat.say("Ann", "I row.")
    shutil.move("here", "there")
    chat.end_session()
    with pytest.raises(LongtalkError, match=r"here is neither .* its new place"):
        load()
    load("there").say("Ann", "I sing.")
    chat = load()

    memory.save_system(System("own", extractor, "recent"), "there")
    chat.end_session()
    with pytest.warns(LongtalkWarning, match="own was trained again"):
        lt.Chat.load("kept").say("Ann", "Well?")
    assert [entry.text for entry in load().entries()] == ["Ann: I row.", "Ann: I sing."]


def test_a_retriever_lists_its_lines_though_a_bank_is_given():
    bank = memory.Bank().after(1, [(Memory("I sing.", "persona"), memory.bank.Decision("add"))])
    chat = lt.Chat("bm25", episode("e", ["Ann: I row.", "Bob: Oh."]), bank)
    assert [entry.text for entry in chat.entries()] == ["Ann: I row.", "Bob: Oh."]


def test_a_given_memory_is_not_lost_by_forgetting_or_keeping(tmp_path):
    class Notes:
        def remember(self, notes, session):
            return [*(notes or []), *(u.text for u in session.utterances)]

        def recall(self, notes, context, speaker):
            return notes

    chat = lt.Chat(Notes(), PAIR, ["I sing."])
    chat.say("Ann", "I row.")
    chat.end_session()
    for act in [lambda: chat.forget("D1:1"), lambda: chat.save(tmp_path)]:
        with pytest.raises(LongtalkError, match="only with a Bank"):
            act()
    assert chat.memory == ["I sing.", "I row."]


def test_resuming_computes_nothing_again(sample, tiny_encoder, extractor, mock, embedded, tmp_path):
    past = replace(sample[0], sessions=sample[0].sessions[:2])
    small = episode("e", ["Ann: I row.", "Bob: Oh."], ["Ann: I sing."])
    systems = [("dense", past), (framework(tiny_encoder, extractor), small)]
    for n, (system, talk) in enumerate(systems):
        chat = lt.Chat(system, talk, lm=extractor, encoder=tiny_encoder)
        me, partner = chat.speakers
        chat.say(me, "Well?")
        chat.reply(partner)
        chat.save(tmp_path / "first")
        chat.close()
        embedded.clear(), mock.bodies.clear()
        again = lt.Chat.load(shutil.move(tmp_path / "first", tmp_path / str(n)))
        for name in ["sessions", "context", "number", "memory", "recalled", "recalled_from"]:
            assert getattr(again, name) == getattr(chat, name)
        again.say(me, "And now?")
        again.reply(partner)
        assert set(embedded) - {"Noted."} == {"And now?"}  # the new queries
        assert len(mock.bodies) == 1


def test_a_user_s_code_is_never_run_by_a_folder(tmp_path):
    chat = lt.Chat(f"{__name__}:Latest", PAIR)
    chat.say("Ann", "I row.")
    chat.end_session()
    chat.save(tmp_path)
    with pytest.raises(LongtalkError, match=r"system of .* is your own code"):
        lt.Chat.load(tmp_path)
    again = lt.Chat.load(tmp_path, Latest, lm=Scripted("Yes."))
    again.say("Ann", "Well?")
    again.reply("Bob")
    assert again.recalled == {"D2:2": ("Ann: I row.",)}
    with pytest.raises(LongtalkError, match="opened again"):
        chat.say("Ann", "Too late.")


@pytest.mark.parametrize("kind", ["dense", "episode"])
def test_what_is_forgotten_is_nowhere(kind, tiny_encoder, extractor, mock, embedded, tmp_path):
    system = "dense" if kind == "dense" else framework(tiny_encoder, extractor)
    chat = lt.Chat(system, PAIR, lm=extractor, k=9, encoder=tiny_encoder)
    chat.save(tmp_path)
    for text in [SECRET, "I row.", f"Again: {SECRET}", "Well?"]:
        chat.end_session()
        chat.say("Ann", text)
        chat.reply("Bob")
    chat.say("Bob", f"You said: {SECRET}")
    chat.warm_up()
    assert SECRET in mock.bodies[-1]["messages"][-1]["content"]
    assert b"Zorvantiq" in all_bytes(tmp_path)
    assert b"Zorvantiq" not in all_bytes(cache_folder())
    vector = Dense(tiny_encoder, cache=False).embed([SECRET], query=True).tobytes()
    results = dict(chat._results)

    entry, _ = [entry for entry in chat.entries() if SECRET in entry.text]
    embedded.clear()
    assert [u.id for u in chat.forget(entry.id)] == ["D1:1", "D3:1", "D4:3"]
    assert len(embedded) <= 4
    assert b"Zorvantiq" not in all_bytes(tmp_path)
    assert vector not in all_bytes(tmp_path)
    assert results.keys() - chat._results.keys()
    for resume in [lambda: chat, lambda: lt.Chat.load(tmp_path)]:
        again = resume()
        again.say("Ann", "What opens my safe?")
        again.reply("Bob")
        prompt = mock.bodies[-1]["messages"][-1]["content"]
        assert "I row." in prompt and "Zorvantiq" not in prompt
    with pytest.raises(LongtalkError, match="no entry"):
        again.forget(entry.id)
