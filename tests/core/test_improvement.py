import re
from dataclasses import replace

import pytest

import longtalk as lt
from longtalk.core import recall, resolve
from longtalk.core.resolving import CONDITIONS
from longtalk.corpora import sample_replies
from made_up import episode, numbered

EPISODES = [numbered(f"e{i}", 3, 4, 3) for i in range(3)]


def test_pi_is_the_drop_in_mean_loss_over_the_replys_own_tokens(tiny):
    ours = episode("a", ["A: I sail.", "B: I row."], ["A: And now?", "B: Still rowing."])
    answer = replace(ours.sessions[1].utterances[1], caption="never scored")
    last = replace(ours.sessions[1], utterances=(ours.sessions[1].utterances[0], answer))
    episodes = [
        replace(ours, sessions=(ours.sessions[0], last)),
        episode("b", ["C: Tea?", "D: Please."]),
    ]
    own, twin = lt.measure(episodes, tiny, ["recent"]).itertuples()

    earlier = ("", "Earlier:\nA: I sail.\nB: I row.\n\n", "Earlier:\nA: Tea?\nB: Please.\n\n")
    prompts = [
        f"A conversation between A and B.\n\n{text}Now:\nA: And now?\nB:" for text in earlier
    ]
    alone, helped, placebo = tiny.token_logprobs([(prompt, " Still rowing.") for prompt in prompts])
    assert (own.condition, own.recalled, own.age, own.tokens) == (
        "recent",
        "D1:1+D1:2",
        1,
        len(alone),
    )
    assert own.gains == pytest.approx(helped - alone, abs=1e-5)
    assert (
        own.pi
        == pytest.approx(own.base_loss - own.loss)
        == pytest.approx((helped - alone).mean(), abs=1e-5)
    )
    assert (twin.condition, twin.pi) == (
        "recent_placebo",
        pytest.approx((placebo - alone).mean(), abs=1e-5),
    )


def test_a_real_model_gains_from_the_turn_that_holds_the_word(smol):
    ours = episode(
        "a",
        ["Ann: What is your cat called?", "Bob: Zanzibar.", "Ann: Nice day.", "Bob: It is."],
        ["Ann: How is your cat?", "Bob: Zanzibar is well."],
    )
    theirs = episode("b", ["Cy: Seen my cat?", "Di: No.", "Cy: Pity.", "Di: Sorry."])
    pi = lt.measure([ours, theirs], smol, ["bm25", "recent"]).set_index("condition")["pi"]
    assert pi["bm25"] > 0.5 + pi.drop("bm25").max()


def test_nothing_from_the_current_or_a_later_session_can_be_recalled(tiny):
    names = [name for name, path in CONDITIONS.items() if ".retrieval." in path]
    names = ["history", *(name for name in names if name != "evidence")]
    for limit in ({"k": 99}, {"budget": 999}):
        setup = lt.Setup(lm=tiny, bertscore_model="FacebookAI/roberta-base", **limit).completed()
        for found in recall(sample_replies(EPISODES), resolve(names, setup), setup, EPISODES):
            item, sources = found.reply, set(re.findall(r"(e\d)s(\d)", found.text))
            if found.condition.endswith("_placebo"):
                assert sources and item.episode not in {name for name, _ in sources}
            else:
                assert sources == {(item.episode, str(s)) for s in range(1, item.session)}


def test_a_users_retriever_sees_only_what_came_before(tiny):
    seen = []

    class Oldest:
        def scores(self, context, candidates):
            seen.append((context, list(candidates)))
            return [-i for i in range(len(candidates))]

    reply = sample_replies(EPISODES)[1]
    table = lt.measure(EPISODES, tiny, [Oldest()], items=[reply])
    assert (
        list(table["condition"]) == ["Oldest", "Oldest_placebo"] and table["recalled"][0] == "D1:1"
    )
    assert [u.id for u in seen[0][0]] == ["D2:1", "D2:2"] and reply.utterance.text not in repr(seen)


def test_an_empty_past_recalls_nothing(tiny):
    episodes = [numbered("a", 0, 2), numbered("b", 2)]
    table = lt.measure(episodes, tiny, ["bm25", "dense", "bow_oracle"])
    assert len(table) == 6 and (table["pi"] == 0).all() and (table["recalled"] == "").all()
