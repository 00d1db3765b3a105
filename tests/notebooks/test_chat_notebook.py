import longtalk as lt
from command import run
from published import check_run


def test_it_talks_keeps_the_talk_and_finds_planted_facts(home, models, tmp_path):
    settings = {"data": "talks", "model": models["model"], "n_facts": 4, "keep": "kept"}
    settings |= {"system": "bm25", "systems": ["bm25"], "k": 1, "chat": False}
    folder = run(home, {"all": settings}, "18") / "18_chat"
    check_run(folder, tmp_path)

    found = lt.load_rows(folder, "facts").groupby("condition")["found"].mean()
    assert found["none"] == 0 < found["bm25"]
    chat = lt.Chat.load(home / "kept")
    assert "I keep bees on my roof." in chat.recalled["D2:2"][0]
