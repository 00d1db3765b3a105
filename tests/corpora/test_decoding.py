import pytest
from hypothesis import given
from hypothesis import strategies as st

from longtalk.corpora.reading import as_text
from longtalk.errors import LongtalkError

HEADER = "speaker,text\n"
FILLER = "Bob,Nothing but plain letters in this line.\n" * 200
LINES = {
    "cp1251": ["Аня,Привет! Как прошла поездка на море?", "Оля,Хорошо. Только погода была плохая"],
    "cp932": ["田中,今日は天気がいいですね。", "佐藤,そうですね。散歩に行きませんか。"],
    "cp1252": ["Zoé,Où est la crème brûlée ?", "Rémi,Je l’ai mangée hier à côté de la fenêtre."],
    "gbk": ["小林,我的自行车昨天被偷了", "阿美,你报警了吗？我们一起去看看吧。"],
    "cp949": ["민수,오늘 날씨가 좋네요", "지영,네. 같이 산책하러 갈까요?"],
}


def decode(content, name, encoding=None):
    text = as_text(content, name, encoding)
    return text.open().read(), text.encoding


@pytest.mark.parametrize("encoding", LINES)
def test_an_ordinary_table_is_read_in_any_code_page(encoding):
    text = HEADER + "\n".join(LINES[encoding] * 3)
    assert decode(text.encode(encoding), "file")[0] == text


def test_a_named_encoding_is_not_second_guessed():
    assert decode("да".encode("cp1251"), "file", "cp1251")[0] == "да"
    with pytest.raises(LongtalkError, match="file, line 1: cannot be read as utf-8"):
        decode(b"\xff", "file", "utf-8")


def test_utf8_with_a_stray_byte_is_not_garbled_by_a_code_page():
    with pytest.raises(LongtalkError, match="file, line 2: cannot be read"):
        decode("né, ça\n".encode() + b"caf\xe9", "file")


@pytest.mark.parametrize("line", ["Ann,a ~{smile~}", "Ann,1 +AGE- 2 +ZeVnLIqe-", "Ann,\f\x1b[0m"])
def test_plain_text_is_not_taken_for_an_escaped_script(line):
    assert decode((HEADER + line).encode(), "file")[0] == HEADER + line


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\r")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_unicode_is_read_however_noisy_its_text(text, encoding):
    assert decode((HEADER + text).encode(encoding), "file")[0] == HEADER + text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line", [x for lines in LINES.values() for x in lines[:2]])
def test_utf16_needs_no_mark(line, encoding):
    assert decode((HEADER + line).encode(encoding), "file") == (HEADER + line, encoding)


@pytest.mark.parametrize("end", ["", "\n"])
def test_a_stray_nul_does_not_make_a_file_utf16(end):
    for text in (f"{HEADER}{FILLER}Ann,café\0{end}", f"{HEADER}Ann,café\0\n{FILLER}{end}"):
        assert decode(text.encode(), "file")[0] == text


def test_an_unknown_encoding_is_named():
    with pytest.raises(LongtalkError, match="'klingon' is no text encoding"):
        decode(b"a", "file", "klingon")
