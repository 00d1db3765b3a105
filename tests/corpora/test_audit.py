import json
from dataclasses import replace

import pytest

from longtalk.corpora.formats.locomo import AUDIT, wrong_answers
from longtalk.files import bundled, corpus_folders


def test_the_ids_are_the_audits(locomo):
    path = corpus_folders()[0] / "locomo_audit/errors.json"
    if not path.is_file():
        pytest.skip("The audit is not on disk; set LONGTALK_DATA")
    expected = set()
    for error in json.loads(path.read_bytes()):
        episode, index = map(int, error["question_id"].removeprefix("locomo_").split("_qa"))
        if error["error_type"] != "WRONG_CITATION":
            assert locomo[episode].questions[index].text == error["question"]
            expected.add((locomo[episode].id, index + 1))
    shipped = json.loads(bundled(AUDIT).read_bytes())["wrong_answers"]
    assert {(id, int(number)) for id, numbers in shipped.items() for number in numbers} == expected
    assert wrong_answers(locomo) == expected and len(expected) == 99


def test_any_choice_of_episodes_or_questions_will_do(locomo):
    chosen, every = [locomo[7], locomo[2]], wrong_answers(locomo)
    assert wrong_answers(chosen) == {key for key in every if key[0] in ("conv-48", "conv-41")}
    fewer = replace(locomo[0], questions=locomo[0].questions[1:])
    assert wrong_answers([fewer]) == {(id, n - 1) for id, n in wrong_answers(locomo[:1])}


def test_another_corpus_has_none_though_its_ids_are_alike(sample):
    alike = replace(sample[0], id="conv-26", corpus="locomo", questions=sample[0].questions * 20)
    assert wrong_answers([alike, *sample]) == set()
