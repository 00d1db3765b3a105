import pytest
from hypothesis import given
from hypothesis import strategies as st

from longtalk.corpora.decoding import as_text
from longtalk.errors import LongtalkError

HEADER = "speaker,text\n"
FILLER = "Bob,Nothing but plain letters in this line.\n" * 200
LINES = {
    "cp1251": ["Аня,Привет", "Ann,Привет\nBob,Пока", "Оля,Привіт! Як справи? Їжак є"],
    "cp932": ["田中,今日は天気がいいですね。", "Ann,こんにちは"],
    "cp1252": [
        *("Ann,It costs £5", "Ann,It’s fine – really…", "Ann,a naïve idea at 20° or €3"),
        *("José,¿Qué tal? Mañana voy a España.", "Jürgen,Schöne Grüße aus München"),
        *("Zoé,Où est la crème brûlée ?", "João,Não sei. Você está lá?", "Søren,Rødgrød med fløde"),
    ],
}


def decode(content, name, encoding=None):
    text = as_text(content, name, encoding)
    return text.open().read(), text.encoding


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp932") for text in ("こんにちは", "田中", "内容", "カフェ")),
        *((text, "cp1252") for text in ("It’s", "café, né", "“I’m here”s", "cœur", "Größe")),
    ],
)
def test_western_and_japanese_code_pages_are_told_apart(text, encoding):
    assert decode(text.encode(encoding), "file") == (text, encoding)


def test_a_named_encoding_is_not_second_guessed():
    assert decode("да".encode("cp1251"), "file", "cp1251")[0] == "да"
    with pytest.raises(LongtalkError, match="file, line 1: cannot be read as utf-8"):
        decode(b"\xff", "file", "utf-8")


def test_utf8_with_a_stray_byte_is_not_garbled_by_a_code_page():
    with pytest.raises(LongtalkError, match="file, line 2: cannot be read"):
        decode("né, ça\n".encode() + b"caf\xe9", "file")


@pytest.mark.parametrize("filler", ["", FILLER], ids=["short", "long"])
@pytest.mark.parametrize(("encoding", "line"), [(e, x) for e in LINES for x in LINES[e]])
def test_one_line_tells_the_code_page_wherever_it_stands(encoding, line, filler):
    text = f"{HEADER}{filler}{line}\n{filler}"
    assert decode(text.encode(encoding), "file") == (text, encoding)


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


@pytest.mark.parametrize(
    ("line", "encoding"),
    [("小林,我的自行车昨天被偷了\n阿美,报警了吗", "gbk"), ("민수,오늘 날씨가 좋네요", "cp949")],
)
def test_another_code_page_is_refused_with_the_way_to_name_it(line, encoding):
    content = (HEADER + line).encode(encoding)
    with pytest.raises(LongtalkError, match=r"line 2: .* name its encoding"):
        decode(content, "file")
    assert decode(content, "file", encoding)[0] == HEADER + line


def test_an_unknown_encoding_is_named():
    with pytest.raises(LongtalkError, match="'klingon' is no text encoding"):
        decode(b"a", "file", "klingon")
