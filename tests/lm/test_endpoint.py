import json
import logging
import threading
import time
import traceback

import pytest

import longtalk as lt
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.lm import Decoding, Endpoint, Generator, LanguageModel, Prompt
from servers import INSTRUCT, asked, completion, letter_by_letter

KEY = "sk-made-up-for-these-tests"
PROMPT = Prompt("A conversation between Ann and Bob.", "Now:\nAnn: Tea or coffee?\n", "Bob:")


def endpoint(mock, **options):
    return Endpoint("m", mock.url, **{"cache": False, **options})


@pytest.mark.parametrize(
    ("chat", "prompts"),
    [
        (True, ["Name a colour.", "What is the capital of France?"]),
        (False, [PROMPT, "The capital of France is ", "Ann: Hi\nBob: Hello.\nAnn:"]),
    ],
)
def test_a_real_server_writes_what_the_local_model_does(served, chat, prompts):
    decoding = Decoding(max_tokens=10)
    replies = Endpoint(INSTRUCT, served, chat=chat, cache=False).generate(prompts, decoding)
    assert replies == LanguageModel(INSTRUCT, chat=chat, device="cpu", cache=False).generate(
        prompts, decoding
    )
    assert all(replies)
    pieces, remote = [], Endpoint(INSTRUCT, served, chat=chat, cache=False)
    assert remote.stream(prompts[1], decoding, on_text=pieces.append) == replies[1]
    assert "".join(pieces) == replies[1] and len(pieces) > 1


def test_a_real_server_continues_a_transcript_and_refuses_another_model(served):
    (reply,) = Endpoint(INSTRUCT, served, cache=False).generate([PROMPT], Decoding(max_tokens=10))
    assert reply and "\n" not in reply and not reply.startswith("Bob:")
    with pytest.raises(LongtalkError, match="HTTP 4"):
        Endpoint("another", served, cache=False, retries=0).generate(["Hi"])


def test_a_request_states_the_transcript_the_speaker_and_the_settings(mock, models_used):
    decoding = Decoding(max_tokens=9, temperature=0.5, top_p=0.8, stop=list("12345"))
    for prompts in ([PROMPT, "Hi"], ["Hi", PROMPT]):
        endpoint(mock, concurrency=1).generate(prompts, decoding)
    assert mock.bodies[:2] == mock.bodies[:1:-1]
    first = mock.bodies[0]
    assert first.pop("seed") != mock.bodies[1]["seed"]
    assert first == {
        "model": "m",
        "messages": [
            {"role": "system", "content": PROMPT.header},
            {"role": "user", "content": f"{PROMPT.body}\nWrite Bob's next line, and nothing else."},
        ],
        "max_tokens": 9,
        "temperature": 0.5,
        "top_p": 0.8,
    }
    record = {"name": "m", "endpoint": mock.url, "chat": True, "decoding": decoding.settings}
    assert record in models_used


@pytest.mark.parametrize(
    "text",
    ["Tea.\nAnn: Oh", "\n\nTea.", " Bob: Tea.", "Bob:\nTea.\n", "**Bob:** Tea.", "**Bob**: Tea."],
)
def test_a_reply_is_the_utterance_alone(mock, text):
    mock.answer = lambda _: completion(text)
    assert endpoint(mock).generate([PROMPT]) == ["Tea."]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (completion(None), "withheld"),
        (completion("Te", "content_filter"), "withheld"),
        (completion(None, "length"), "no text in the tokens allowed"),
        (completion("<think>\nBob likes"), "reasoning"),
        ((200, {"choices": []}), "no completion"),
        ((200, {"error": "busy"}), "no completion"),
        ((200, "<html>"), "no completion"),
        ((400, {"error": {"message": "Too long.\nShorten it."}}), "HTTP 400, Too long. Shorten it"),
    ],
)
def test_a_failure_is_one_line_and_never_an_empty_reply(mock, answer, cause):
    mock.answer = lambda _: answer
    with pytest.raises(LongtalkError, match=cause) as caught:
        endpoint(mock).generate([PROMPT])
    assert "\n" not in str(caught.value)


def test_a_model_that_chooses_to_say_nothing_is_counted(mock):
    mock.answer = lambda _: completion("")
    with pytest.warns(LongtalkWarning, match="1 of 1 replies are empty"):
        assert endpoint(mock).generate([PROMPT]) == [""]


def test_a_base_models_next_line_is_not_its_reply(mock):
    mock.answer = lambda _: (200, {"choices": [{"text": "\nAnn: Oh", "finish_reason": "length"}]})
    with pytest.warns(LongtalkWarning, match="1 of 1 replies are empty"):
        assert endpoint(mock, chat=False).generate([PROMPT]) == [""]


def test_passing_faults_are_retried(mock):
    answers = iter([(429, {}), (503, {}), completion("Tea."), (500, {}), (500, {})])
    mock.answer = lambda _: next(answers)
    assert endpoint(mock, retries=2).generate([PROMPT]) == ["Tea."]
    with pytest.raises(LongtalkError, match="HTTP 500"):
        endpoint(mock, retries=1).generate([PROMPT])
    assert len(mock.bodies) == 5


def test_a_silent_server_times_out(mock):
    released = threading.Event()
    mock.answer = lambda _: released.wait(30) and completion("Late.")
    with pytest.raises(LongtalkError, match=r"timed out after 0\.3 s"):
        endpoint(mock, timeout=0.3, retries=1).generate([PROMPT])
    released.set()
    assert len(mock.bodies) == 2


def test_a_server_that_has_gone_is_named(mock):
    mock.shutdown()
    mock.server_close()
    with pytest.raises(LongtalkError, match=f"{mock.url} gave no reply: it cannot be reached"):
        endpoint(mock, retries=0).generate([PROMPT])


def test_requests_run_together_up_to_the_limit_and_keep_their_order(mock):
    together, running, counts = threading.Barrier(3, timeout=30), set(), []

    def answer(body):
        running.add(asked(body))
        counts.append(len(running))
        time.sleep(0.03 * together.wait())
        running.remove(asked(body))
        return completion(asked(body).upper())

    mock.answer = answer
    assert endpoint(mock, concurrency=3).generate(list("abcdefghia")) == list("ABCDEFGHIA")
    assert (max(counts), len(counts)) == (3, 9)


def test_a_failure_loses_nothing_finished_or_in_flight_and_starts_nothing_more(mock, tmp_path):
    echo, failed = mock.answer, threading.Event()

    def answer(body):
        if asked(body) == "c":
            failed.set()
            return 400, {}
        if asked(body) == "b":
            failed.wait(30)
            time.sleep(0.5)
        return echo(body)

    mock.answer = answer
    remote = endpoint(mock, concurrency=2, cache=tmp_path / "results.sqlite")
    with pytest.raises(LongtalkError, match="HTTP 400"):
        remote.generate(list("abcde"))
    assert sorted(map(asked, mock.bodies)) == list("abc")
    mock.answer, mock.bodies = echo, []
    assert remote.generate(list("abcde")) == list("ABCDE")
    assert sorted(map(asked, mock.bodies)) == list("cde")


def test_the_cache_tells_models_servers_modes_and_settings_apart(mock, tmp_path):
    mock.answer = lambda _: completion(str(len(mock.bodies)))
    cache = tmp_path / "results.sqlite"
    first = endpoint(mock, cache=cache)
    others = [
        Endpoint("n", mock.url, cache=cache),
        Endpoint("m", f"{mock.url}/other", cache=cache),
        endpoint(mock, cache=cache, chat=False),
    ]
    assert [e.generate(["Hi"])[0] for e in (first, *others, first)] == list("12341")
    assert first.generate(["Hi"], Decoding(stop=["x"])) == ["5"]


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_credentials_reach_the_server_and_nothing_else(
    mock, tmp_path, monkeypatch, caplog, capfd, models_used, status
):
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    caplog.set_level(logging.DEBUG)
    remote = Endpoint("m", retries=1, cache=tmp_path / "results.sqlite")
    assert remote.generate(["a"]) == ["A"]
    assert mock.logins == [f"Bearer {KEY}"]

    echo = f"{mock.logins[0]} {KEY}"
    mock.answer = lambda _: (status, {"error": {"message": echo}, **completion(echo)[1]})
    with pytest.raises(LongtalkError) as caught:
        remote.generate(["b"])
    assert caught.value.__cause__ is None and caught.value.__context__ is None
    assert mock.url in caplog.text
    written = [repr(remote), json.dumps(models_used), caplog.text, *capfd.readouterr()]
    written += traceback.format_exception(caught.value)
    written += [path.read_text("latin-1") for path in tmp_path.glob("results.sqlite*")]
    assert not any(KEY in text for text in written)


def test_openais_key_goes_to_no_other_address_unless_it_is_asked_for(mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{mock.url}/trusted/")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}")
    for remote in (
        endpoint(mock),
        endpoint(mock, api_key_env="OPENAI_API_KEY"),
        Endpoint("m", f"{mock.url}/trusted", cache=False),
    ):
        remote.generate(["a"])
    assert mock.logins == ["Bearer none", f"Bearer {KEY}", f"Bearer {KEY}"]
    mock.answer = lambda _: (401, {})
    with pytest.raises(LongtalkError, match="that api_key_env must name"):
        endpoint(mock).generate(["a"])


def test_openai_itself_gets_its_key_over_tls_only(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for scheme, key in {"https": KEY, "http": "none"}.items():
        with Endpoint("m", f"{scheme}://api.openai.com/v1").client() as unused:  # Nothing is sent.
            assert unused.api_key == key


def test_other_weights_under_the_same_name_do_not_get_the_old_replies(mock, tmp_path):
    mock.answer = lambda _: completion(f"By the {mock.weights}.")
    remote = endpoint(mock, cache=tmp_path / "cache")
    assert remote.generate(["Hi"]) == remote.generate(["Hi"]) == ["By the first."]
    mock.weights = "second"
    with pytest.warns(LongtalkWarning, match="answers a probe as never before"):
        assert remote.generate(["Hi"]) == ["By the second."]
    mock.weights = "first"
    assert remote.generate(["Hi"]) == ["By the first."] and len(mock.bodies) == 2


@pytest.mark.parametrize("refuses", [False, True])
def test_a_prompt_that_the_server_cuts_is_an_error_and_is_not_cached(mock, tmp_path, refuses):
    def answer(body):
        words = len(asked(body).split())
        if words > window and refuses:
            return 400, {}
        return 200, completion("Tea.")[1] | {"usage": {"prompt_tokens": min(words, window)}}

    def prompts(*lengths):
        return [Prompt("Talk.", "word " * n) for n in lengths]

    mock.answer, window = answer, 200
    remote = endpoint(mock, cache=tmp_path / "cache", concurrency=1)
    assert remote.generate(prompts(197, 150, 100)) == ["Tea."] * 3
    assert len(mock.bodies) == 4  # Only the longest is sent again.
    for _ in range(2):
        with pytest.raises(LongtalkError, match="HTTP 400" if refuses else "cut a prompt"):
            remote.generate(prompts(203))
    window = 400
    assert remote.generate(prompts(203)) == ["Tea."]


def test_only_the_named_variable_gives_the_key(mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OTHER_KEY", raising=False)
    remote = endpoint(mock, api_key_env="OTHER_KEY")
    assert isinstance(remote, Generator)
    assert remote.generate(["a"]) == ["A"]
    monkeypatch.setenv("OTHER_KEY", "EMPTY")
    assert remote.generate(["empty"]) == ["EMPTY"]
    assert mock.logins == ["Bearer none", "Bearer EMPTY"]
    monkeypatch.setenv("OTHER_KEY", f"{KEY}\nmore")
    with pytest.raises(
        LongtalkError, match=r": OTHER_KEY holds characters that no key can have\.$"
    ):
        remote.generate(["a"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"base_url": None}, "OPENAI_BASE_URL"),
        ({"base_url": "127.0.0.1:8000"}, "must look like"),
        ({"base_url": f"http://127.0.0.1/v1?key={KEY}"}, "must look like"),
        ({"base_url": f"http://ann:{KEY}/x@127.0.0.1/v1"}, "must look like"),
        ({"base_url": f"http://ann:{KEY}@127.0.0.1/v1"}, "no login"),
        ({"model": f"http://ann:{KEY}@127.0.0.1/v1"}, "model must be"),
        ({"api_key_env": KEY}, "not the key"),
        ({"chat": "no"}, "chat must be"),
        ({"concurrency": 0}, "concurrency must be"),
        ({"timeout": 0}, "timeout must be"),
        ({"retries": -1}, "retries must be"),
        ({"fields": ["seed"]}, "fields must be"),
        ({"fields": {"seed": object()}}, "fields must be"),
        ({"fields": {"messages": None}}, "cannot change 'messages'"),
        ({"system": 0}, "system must be"),
        ({"window": 0}, "window must be"),
    ],
)
def test_a_bad_argument_is_named_without_quoting_a_key(mock, options, cause):
    with pytest.raises(LongtalkError, match=cause) as caught:
        Endpoint(**{"model": "m", "base_url": mock.url, **options})
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_a_penalty_that_a_server_might_ignore_is_refused(mock):
    with pytest.raises(LongtalkError, match="no repetition penalty"):
        endpoint(mock).generate([PROMPT], Decoding(repetition_penalty=1.2))
    assert not mock.bodies


def choice(reason="stop", content=None, **message):
    return 200, {"choices": [{"message": {"content": content, **message}, "finish_reason": reason}]}


@pytest.mark.parametrize(
    "refusal",
    [
        choice(),
        choice(refusal="I cannot help."),
        choice("content_filter", "Te"),
        (200, {"choices": [{"finish_reason": "content_filter"}]}),
        (400, {"error": {"code": "content_filter", "message": "The prompt was filtered."}}),
    ],
)
def test_a_refusal_is_a_counted_missing_answer_or_an_error(mock, tmp_path, refusal):
    echo, cache = mock.answer, tmp_path / "results.sqlite"
    mock.answer = lambda body: refusal if asked(body) == "b" else echo(body)
    for _ in range(2):  # The count is the same from the cache.
        with pytest.warns(LongtalkWarning, match="1 of 3 replies are missing") as caught:
            replies = endpoint(mock, allow_filtered=True, cache=cache).generate(list("abc"))
        assert replies == ["A", "", "C"] and len(caught) == 1 and len(mock.bodies) == 3
    with pytest.raises(LongtalkError, match="allow_filtered=True"):
        endpoint(mock, cache=cache).generate(list("abc"))
    mock.answer = echo
    for _ in range(2):
        assert endpoint(mock, cache=cache).generate(list("abc")) == list("ABC")
    assert len(mock.bodies) == 5


@pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
@pytest.mark.parametrize(("task", "measure"), [("questions", "f1"), ("replies", "rouge1")])
def test_a_refused_answer_is_left_out_and_not_scored_as_wrong(mock, sample, task, measure):
    mock.answer = lambda _: choice() if len(mock.bodies) == 1 else completion("Tea.")
    writer = endpoint(mock, allow_filtered=True, concurrency=1)
    rows = lt.generate(sample, writer, ["bm25"], task=task, n=4, k=1)
    assert rows[measure].isna().tolist() == [True] + [False] * 7
    assert set(lt.compare(rows, measure)["n"]) == {3}


@pytest.mark.parametrize("fault", [(400, {}), choice("length"), choice(reasoning_content="Hm")])
def test_no_other_fault_passes_for_a_refusal(mock, fault):
    mock.answer = lambda _: fault
    with pytest.raises(LongtalkError, match="gave no reply"):
        endpoint(mock, allow_filtered=True).generate([PROMPT])


def test_any_field_can_be_left_out_or_added(mock, tmp_path, models_used):
    mock.answer, cache = lambda _: completion("Tea.\nAnn: Oh"), tmp_path / "results.sqlite"
    added = {"max_completion_tokens": 900, "chat_template_kwargs": {"enable_thinking": False}}
    fields = dict.fromkeys(["max_tokens", "stop", "seed", "temperature", "top_p"]) | added
    assert endpoint(mock, fields=fields, system=False, cache=cache).generate([PROMPT]) == ["Tea."]
    text = f"{PROMPT.header}\n\n{PROMPT.body}\nWrite Bob's next line, and nothing else."
    assert mock.bodies == [{"model": "m", "messages": [{"role": "user", "content": text}], **added}]
    assert any(record.get("fields") == fields for record in models_used)
    for options in ({"fields": fields}, {"system": False}, {}):
        endpoint(mock, cache=cache, **options).generate([PROMPT])
    assert len(mock.bodies) == 4


@pytest.mark.parametrize(
    "text",
    [
        "<think>\nHe likes tea.\n</think>\n\nBob: Tea.",
        "He likes tea.\nSo tea.</think>Tea.",
        "[THINK]He likes\ntea.[/THINK]Tea.",
        "<|channel|>analysis<|message|>Hm.\n<|end|><|channel|>final<|message|>Tea.",
        "Tea.\nAnn: Oh",
    ],
)
def test_the_reply_is_what_follows_any_reasoning(mock, text):
    mock.answer = lambda _: completion(text)
    assert endpoint(mock).generate([PROMPT, Prompt("H", "B", "Bob:")]) == ["Tea.", "Tea."]
    assert not any("stop" in body for body in mock.bodies)  # It would end the reasoning.


def test_unmarked_reasoning_that_is_cut_short_is_not_cached(mock, tmp_path):
    finished, cut = completion("Easy.</think>5"), completion("So Bob would", "length")
    mock.answer = lambda body: finished if "2 + 3" in asked(body) else cut
    with pytest.raises(LongtalkError, match="its reasoning, and no answer"):
        endpoint(mock, cache=tmp_path / "cache").generate([PROMPT])
    mock.answer = lambda _: completion("Tea.")
    assert endpoint(mock, cache=tmp_path / "cache").generate([PROMPT]) == ["Tea."]


@pytest.mark.parametrize(
    "text",
    [
        "Both, please.\nAnn: Oh",
        "\n **Bob:** Both, please. ",
        "Bob:\nBoth, please.",
        "<think>\nHe likes tea.\n</think>\n\nBob: Both, please.",
        "He likes tea.\nSo tea.</think>Both, please.",
    ],
)
def test_a_streamed_reply_comes_in_pieces_and_is_cached_as_a_generated_one(mock, tmp_path, text):
    mock.answer, pieces = lambda _: completion(text), []
    remote = endpoint(mock, cache=tmp_path / "cache")
    assert remote.stream(PROMPT, on_text=pieces.append) == "".join(pieces) == "Both, please."
    assert len(pieces) > 5
    mock.answer, pieces = lambda _: (400, {}), []
    assert remote.generate([PROMPT]) == [remote.stream(PROMPT, on_text=pieces.append)] == pieces


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, letter_by_letter(completion("Tea.")[1])[:3]), "ended before the reply did"),
        ((200, [{"error": {"message": "It ran out of memory."}}]), "out of memory"),
        (completion("Te", "content_filter"), "withheld"),
        ((400, {"error": {"code": "content_filter"}}), "withheld"),
        (completion(f"It is {KEY}."), "repeats the credentials"),
        ((200, completion("Tea.")[1] | {"usage": {"prompt_tokens": 9}}), "cut a prompt"),
    ],
)
def test_a_stream_that_fails_is_an_error_and_is_not_cached(
    mock, tmp_path, monkeypatch, answer, cause
):
    monkeypatch.setenv("OWN_KEY", KEY)
    mock.answer = lambda body: completion("5") if "2 + 3" in asked(body) else answer
    remote = endpoint(mock, cache=tmp_path / "cache", api_key_env="OWN_KEY")
    pieces, prompt = [], "word " * 99
    with pytest.raises(LongtalkError, match=f"gave no reply: .*{cause}"):
        remote.stream(prompt, on_text=pieces.append)
    assert KEY[:2] not in "".join(pieces)
    mock.answer = lambda _: completion("Coffee.")
    assert remote.generate([prompt]) == ["Coffee."]


def test_an_error_in_showing_a_piece_is_not_blamed_on_the_server(mock):
    with pytest.raises(ZeroDivisionError):
        endpoint(mock).stream("Hi", on_text=lambda _: 1 / 0)
