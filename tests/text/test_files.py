import pytest

from gpuacs.text.files import decode
from tests.formats.samples import facts

ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", ["Zoë", "é", "ÅÄÖ åäö", "€5", "“x” – y", "1\xa0234,5", "plain"])
def test_a_short_text_is_decoded_in_each_encoding(encoding, name):
    text = f"id,cpu\n{name},1\n"
    assert decode(text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_long_log_decides(encoding):
    text = "job,1,1\n" * 100_000 + "Zoë,1,1\n"
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_start_that_is_cut_within_a_character_keeps_the_others(encoding):
    assert decode("id,name\n1,Zoë 😀".encode(encoding)[:-2]).startswith("id,name\n1,Zoë ")


def test_a_log_that_a_crash_padded_with_nuls_is_read(file):
    assert facts(file(b"runtime,cpu\n1,1\n" + b"\0" * 300))["requests"] == 1


def test_a_table_whose_names_may_be_garbled_gets_a_note(file):
    notes = facts(file(b"id,runtime,cpu\nZo\xeb,1,1\nx\x81,1,1\n"))["assumed"]
    assert "the text is not UTF-8, so it is read as Windows-1252" in notes
    assert "characters that could not be decoded: 1" in notes
