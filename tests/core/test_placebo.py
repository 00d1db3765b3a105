import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import longtalk as lt
from longtalk.analysis.select import select_replies
from longtalk.core.placebo import Strangers
from longtalk.corpora.names import nicknames, rename
from longtalk.errors import LongtalkWarning
from made_up import episode, numbered

lengths = st.lists(st.integers(0, 6), max_size=4).map(lambda rest: [2, *rest, 2])


def said(reply):
    return [u for session in reply.past for u in session.utterances]


@pytest.mark.filterwarnings("ignore:The strangers have said less")
@given(st.lists(lengths, min_size=2, max_size=4), st.integers(0, 9))
def test_the_past_is_equally_long_and_never_our_own(shapes, seed):
    episodes = [
        numbered(f"e{i}", *shape, speakers=(f"A{i}", f"B{i}")) for i, shape in enumerate(shapes)
    ]
    strangers = Strangers(episodes, seed)
    for reply in (reply for made in episodes for reply in made.replies()):
        twin = strangers.swap(reply)
        assert (twin.utterance, twin.context) == (reply.utterance, reply.context)
        assert len(said(twin)) == len({u.id for u in said(twin)}) == len(said(reply))
        assert not any(u.text.startswith(reply.episode) for u in said(twin))
        assert {u.speaker for u in said(twin)} <= set(reply.speakers)


def test_names_and_nicknames_become_ours():
    ours = episode(
        "a", ["Caroline: Hey Mel!", "Melanie: Hi."], ["Caroline: Again.", "Melanie: Yes."]
    )
    theirs = episode("b", ["Jon: Thanks, Deb! Deborah's debut in Jonestown.", "Deborah: Bye, Jon."])
    twin = Strangers([ours, theirs]).swap(next(ours.replies()))
    assert [u.line for u in said(twin)] == [
        "Caroline: Thanks, Mel! Melanie's debut in Jonestown.",
        "Melanie: Bye, Caroline.",
    ]


def test_someone_in_both_episodes_is_no_stranger():
    ours, friend = numbered("a", 2, 2), numbered("b", 2, 2, speakers=("Ann", "Cy"))
    episodes = [ours, friend, numbered("c", 2, 2, speakers=("Di", "Ed"))]
    for seed in range(6):
        assert said(Strangers(episodes, seed).swap(next(ours.replies())))[0].text.startswith("c")


def test_only_short_forms_of_address_are_nicknames():
    talk = episode("e", ["Jo: Hi Debs, meet Dean. Thanks, Deb! See Detroit. Hey Debbie!"])
    assert set(nicknames(talk.utterances, "Deborah")) == {"Deb", "Debs", "Debbie"}


def test_names_trade_places_and_need_no_spaces_in_japanese():
    assert rename("Ann met Bob; Annie", {"Ann": "Bob", "Bob": "Ann"}) == "Bob met Ann; Annie"
    assert rename("田中さんはAnnと", {"田中": "鈴木", "Ann": r"\1"}) == r"鈴木さんは\1と"


def test_no_name_of_a_locomo_stranger_is_left(locomo):
    strangers = Strangers(locomo)
    everyone = {
        name for e in locomo for s in e.speakers for name in (s, *nicknames(e.utterances, s))
    }
    for made in locomo:
        ours = {name for s in made.speakers for name in (s, *nicknames(made.utterances, s))}
        text = " ".join(u.text for u in said(strangers.swap(list(made.replies())[-1])))
        assert not [
            name for name in everyone - ours if f"Hey {name}" in text and f"Hey {name}!" in text
        ]


def test_shared_tags_keep_their_roles():
    ours = episode("ours", ["user: hi", "bot: hello"], ["user: again", "bot: yes"])
    theirs = episode("theirs", ["bot: how can I help?", "user: my dog is ill"])
    (past,) = Strangers([ours, theirs]).swap(next(ours.replies())).past
    assert [u.line for u in past.utterances] == ["bot: how can I help?", "user: my dog is ill"]


def test_names_in_speeches_keep_their_case_where_the_cues_are_in_capitals():
    ours = episode("a", ["KIT: Listen, Odile.", "ODILE: No."], ["KIT: Hi.", "ODILE: Hi."])
    theirs = episode("b", ["MAUD: Listen, Ansel.", "ANSEL: No."])
    [past] = Strangers([ours, theirs]).swap(next(ours.replies())).past
    assert past.utterances[0].line == "KIT: Listen, Odile."


def lenders(strangers, reply, **options):
    return {u.text.partition("s")[0] for u in said(strangers.swap(reply, **options))}


def assistant_logs(n=20):
    tags = [("user", "assistant")] * n + [("Human", "Bot")]
    return [numbered(f"e{i}", 4, 4, 4, 4, speakers=pair) for i, pair in enumerate(tags)]


@pytest.mark.parametrize("usual", [("user", "assistant"), ("Alice", "Bob")])
def test_lending_is_even_though_one_episode_has_other_tags(usual):
    episodes = [numbered(f"e{i}", 4, 4, 4, 4, speakers=usual) for i in range(20)]
    episodes += [numbered("e20", 4, 4, 4, 4, speakers=("Human", "Bot"))]
    strangers = Strangers(episodes)
    by_episode = [set().union(*(lenders(strangers, r) for r in e.replies())) for e in episodes]
    assert {len(own) for own in by_episode} == {3}
    assert set(Counter(lender for own in by_episode for lender in own).values()) == {3}


def test_a_true_null_holds_its_level_when_pasts_differ_in_how_much_they_help():
    """Each episode's text helps any reply by an amount of its own, so own and placebo are alike."""
    episodes, rng, tables = assistant_logs(), np.random.default_rng(0), []
    strangers = Strangers(episodes)
    replies = [reply for made in episodes for reply in made.replies()]
    ours = np.array([int(reply.episode[1:]) for reply in replies])
    theirs = np.array([int(lenders(strangers, reply).pop()[1:]) for reply in replies])
    who = pd.DataFrame([reply.key for reply in replies], columns=["episode", "reply"])
    for run in range(200):
        worth = rng.normal(size=len(episodes))
        for name, source in (("a", ours), ("a_placebo", theirs)):
            pi = worth[source] + 2 * rng.normal(size=len(replies))
            tables.append(who.assign(run=run, condition=name, pi=pi))
    assert (lt.compare(pd.concat(tables), by="run")["p"].dropna() < 0.05).mean() <= 0.06


def test_a_placebos_past_has_our_sessions_shape_and_only_grows(sample):
    strangers, before = Strangers(sample), ()
    for reply in sample[0].replies():
        past = strangers.swap(reply, several=False).past
        shapes = [[(s.number, s.date, len(s.utterances)) for s in p] for p in (past, reply.past)]
        assert shapes[0] == shapes[1] and past[: len(before)] == before
        before = past


def test_the_select_rules_stranger_is_no_placebo_for_any_subset_of_the_episodes():
    episodes = [numbered(f"e{i}", 3, 3, 3, speakers=(f"A{i}", f"B{i}")) for i in range(9)]
    rule = Strangers.of_select(episodes)
    for size, seed in [(9, 0), (9, 1), (5, 0), (4, 2), (3, 0)]:
        strangers = Strangers(episodes[:size], seed)
        for reply in (reply for made in episodes[:size] for reply in made.replies()):
            assert lenders(strangers, reply).isdisjoint(lenders(rule, reply))


@pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
def test_those_who_chose_locomos_shipped_labels_never_lend(locomo):
    # The first release's ring, which made the labels.
    ring = sorted(locomo, key=lambda e: e.id)
    random.Random(0).shuffle(ring)
    for place, ours in enumerate(ring):
        onwards = (ring * 2)[place + 1 :]
        after = [e for e in onwards if set(e.speakers).isdisjoint(ours.speakers)][:3]
        assert sum(len(e.utterances) for e in after[:2]) >= len(ours.utterances)
        assert Strangers.of_select(locomo).lenders(ours.id)[0].id == after[0].id
        for some in (locomo, [ours, *after], [ours, after[0]]):
            lent = {e.id for turn in range(3) for e in Strangers(some).lenders(ours.id, turn)}
            assert bool(lent) == (len(some) > 2)
            assert lent.isdisjoint(e.id for e in after[:2])


def test_a_session_that_we_also_hold_is_never_lent():
    filler = ["user: a filler", "assistant: that recurs"]
    ours = episode("a", filler, ["user: ours", "assistant: alone"])
    theirs = episode("b", filler, *[[f"user: theirs {n}", "assistant: alone"] for n in range(2)])
    twin = Strangers([ours, theirs]).swap(next(ours.replies()))
    assert said(twin)[0].text == "theirs 0"


def test_a_reply_of_another_corpus_with_the_same_ids_is_refused():
    strangers = Strangers([numbered("1", 2, 2), numbered("2", 2, 2)])
    other = episode("1", ["Ann: other", "Bob: words"], ["Ann: so", "Bob: yes"])
    with pytest.raises(lt.LongtalkError, match="number their episodes alike"):
        strangers.swap(next(other.replies()))


def test_a_shortened_past_gets_an_equally_short_stranger():
    episodes = [numbered(id, 4, 6, 2) for id in "ab"]
    strangers, reply = Strangers(episodes), list(episodes[0].replies())[-1]
    lengths = [len(said(strangers.swap(r))) for r in (reply, replace(reply, past=reply.past[1:]))]
    assert lengths == [10, 6]


@pytest.mark.parametrize(
    ("tags", "text", "wanted"),
    [
        (("Will", "May"), "Will you come in May?", "Will you come in May?"),
        (("Will", "May"), "I saw Will. Thanks, May!", "I saw Ann. Thanks, Bob!"),
        (("Will", "May"), "thanks will do, I may", "thanks will do, I may"),
        (("17", "20"), "At 17:20.", "At 17:20."),
        (("Human", "AI"), "Human rights and AI.", "Human rights and AI."),
        (("Me", "Dave"), "Me too. hi dave", "Me too. hi bob"),
        (("はな", "けん"), "それはない。はなさん、けんかは？", "それはない。Annさん、けんかは？"),
        (("carol", "dave"), "Thanks, Carol! I told Dave.", "Thanks, Ann! I told Bob."),
        (("Carol", "Dave"), "hi carol, a carol for dave", "hi ann, a carol for bob"),
        (("Carol Smith", "Don"), "Carol Smith? Hi Carol. Don't!", "Ann? Hi Ann. Don't!"),
    ],
)
def test_only_names_change(tags, text, wanted):
    ours = episode("a", ["Ann: One.", "Bob: Two."], ["Ann: Three.", "Bob: Four."])
    theirs = episode("b", [f"{tags[0]}: {text}", f"{tags[1]}: Fine."], [f"{tags[0]}: So."] * 2)
    assert said(Strangers([ours, theirs]).swap(next(ours.replies())))[0].text == wanted


def in_russian(id, *speakers):
    return replace(numbered(id, 4, 4, speakers=speakers), language="ru")


@pytest.mark.parametrize("language", ["en", "ru"])
def test_a_lone_chat_gets_no_placebo_and_no_net_but_random(tiny, language):
    chat = replace(numbered("a", *[4] * 7), language=language)
    with pytest.warns(LongtalkWarning, match="only one episode, so there is no placebo and no net"):
        rows = lt.measure([chat], tiny, ["bm25"], n=12)
    assert set(rows["condition"]) == {"bm25", "random"}
    assert lt.compare(rows)["net"].isna().all()
    assert lt.compare(rows, against="random")["net"].notna().any()
    with pytest.raises(lt.LongtalkError, match="needs a stranger, and a has none"):
        Strangers([chat]).swap(next(chat.replies()))
    with pytest.raises(lt.LongtalkError, match="The Select rule needs a stranger"):
        select_replies([chat], tiny)


@pytest.mark.parametrize("others", [[], ["random"]])
def test_a_lone_chats_random_is_as_long_as_a_system_that_says_much(tiny, others):
    class Rambles(lt.Condition):
        def recall(self, item):
            return ["Ann: What a lot of words there are."] * 3

    with pytest.warns(LongtalkWarning, match="only one episode"):
        rows = lt.measure([numbered("a", 20, 20, 4)], tiny, [Rambles(), *others], n=4)
    lengths = rows["recalled_text"].str.len().groupby(rows["condition"]).mean()
    assert 0.85 * lengths["Rambles"] < lengths["random"] <= lengths["Rambles"]


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_chats_draw_spreads_over_its_sessions(seed):
    chat = numbered("a", 4, 400, *[4] * 8)
    assert len({reply.session for reply in lt.sample_replies([chat], 9, seed=seed)}) == 9


def test_a_stranger_who_said_little_lends_only_to_short_pasts(tiny):
    chats = [numbered("a", 6, 6, 2), numbered("b", 2, 2)]
    with pytest.warns(LongtalkWarning, match="1 of 7 items have no stranger who has said enough"):
        rows = lt.measure(chats, tiny, ["recent"])
    twins = rows[rows["condition"] == "recent_placebo"]
    assert set(zip(twins["episode"], twins["session"], strict=True)) == {("a", 2), ("b", 2)}
    assert set(lt.compare(rows)["n"]) == {6}


def test_other_chats_can_lend_without_being_measured(tiny):
    chat, other = in_russian("a", "Аня", "Борис"), in_russian("b", "Аня", "Вера")
    with pytest.warns(LongtalkWarning) as caught:
        rows = lt.measure([chat, other], tiny, ["bm25"], items=lt.sample_replies([chat]))
    assert not [warning for warning in caught if "stranger" in str(warning.message)]
    twins = rows[rows["condition"] == "bm25_placebo"]
    assert set(rows["episode"]) == {"a"} and twins["recalled_text"].str.contains("bs").all()


def test_an_episode_in_another_language_is_no_stranger():
    strangers = Strangers([in_russian("a", "Аня", "Борис"), numbered("b", 4), numbered("c", 4)])
    assert [[e.id for e in strangers.lenders(id)] for id in "abc"] == [[], ["c"], ["b"]]


def test_a_replys_rows_do_not_depend_on_which_others_are_measured(sample, tiny):
    """Runs of different sizes are set side by side, on the replies that they share."""
    replies = lt.sample_replies(sample, 6, sessions=[2, 3])
    conditions = ["random", "bm25", "shortlist_oracle"]

    def measured(items):
        rows = lt.measure(sample, tiny, conditions, items=items, max_context=2)
        return rows.set_index(["episode", "reply", "condition"])[["recalled_text", "pi"]]

    together = measured(replies).sort_index()
    apart = pd.concat(measured([reply]) for reply in replies).sort_index()
    assert len(together) == 36
    pd.testing.assert_frame_equal(together, apart, atol=1e-4)
