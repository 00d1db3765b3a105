from longtalk.analysis.corpus import corpus_statistics, session_table
from made_up import numbered

EPISODES = [numbered(f"e{i}", 3, 4, 3) for i in range(3)]


def test_the_counts_stand_beside_the_published_ones(tiny):
    table = corpus_statistics(EPISODES, tiny).set_index("statistic")
    wanted = {
        "Sessions": "9",
        "Utterances per session": "3.33",
        "Turns per session": "2.00",
        "Replies with a past": "15",
        "Replies in last sessions": "6",
    }
    assert dict(table["corpus"][list(wanted)]) == wanted
    assert list(table.loc["Sessions per episode"]) == ["3.00", "15.92", "5.50"]
    assert list(table.loc["Questions"]) == ["0", "", ""]


def test_a_subset_narrows_only_the_replies(tiny):
    among = {next(EPISODES[0].replies()).key}
    ours = corpus_statistics(EPISODES, tiny, among).set_index("statistic")["corpus"]
    assert list(ours[["Sessions", "Replies with a past"]]) == ["9", "1"]


def test_a_past_is_the_sessions_before(tiny):
    sessions = session_table(EPISODES[:1], tiny)
    assert list(sessions["past_tokens"]) == [0, *sessions["tokens"].cumsum()[:-1]]
