import pytest

from longtalk.errors import LongtalkError
from longtalk.records.parameters import declared, read_yaml
from longtalk.runner import load_profile

PARAMETERS = declared("""
anything = None  # a comment
count = 4
cap: int | None = 4
rate = 0.1
flag = True
text = "a"
judge: str | None = "a"
sizes = [
    1,
]
computed = 2**10
""")


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("flag", "false", False),
        ("sizes", "[1,2]", [1, 2]),
        ("count", "-3", -3),
        ("rate", "1e-4", 1e-4),
        ("rate", "2", 2.0),
        ("cap", "null", None),
        ("cap", "None", None),
        ("judge", "null", None),
        ("text", "null", "null"),
        ("text", "no", "no"),
        ("text", "007: [", "007: ["),
        ("anything", "{a: [1e3, b]}", {"a": [1000.0, "b"]}),
        ("computed", "5", 5),
    ],
)
def test_a_value_takes_its_defaults_type(name, typed, value):
    parsed = PARAMETERS[name].parse(typed)
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("count", "null"),
        ("count", "2.5"),
        ("count", "true"),
        ("cap", "many"),
        ("flag", "1"),
        ("sizes", "1"),
        ("sizes", "[1,"),
    ],
)
def test_a_value_of_another_type_is_refused_by_name(name, typed):
    with pytest.raises(LongtalkError, match=name):
        PARAMETERS[name].parse(typed)


def test_yaml_has_its_plain_reading():
    read = read_yaml("{seed: 010, language: no, rate: 1e-4, at: 1:30, chat: true, n: null}")
    assert list(read.values()) == [10, "no", 1e-4, "1:30", True, None]


def test_a_key_that_is_given_twice_is_refused_with_its_line(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("all:\n  seed: 1\n  seed: 2\n")
    with pytest.raises(LongtalkError, match="line 3: 'seed' is given twice"):
        load_profile(str(path))
