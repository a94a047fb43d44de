"""Input that the parsers once mishandled."""

import json
import tracemalloc
from urllib.parse import unquote_to_bytes

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agora._wire.document import read_document
from agora._wire.sources import percent_decoded, text_from
from tests.support import fails


@pytest.mark.parametrize("value", ["🙂", "\\🙂", "🙂 \\ud83d\\ude42"])
def test_metadata_may_escape_an_emoji_as_json_does(value):
    assert read_document(f"description: {json.dumps(value)}\n---\n").description == value


def test_a_surrogate_pair_outside_double_quotes_is_plain_text():
    assert read_document("name: '\\ud83d\\ude42'\n---\n").name == "\\ud83d\\ude42"


def test_half_of_a_surrogate_pair_is_refused():
    with fails("invalid_document"):
        read_document('name: "\\ud83d\\ude42\\ud83d"\n---\n')


@pytest.mark.parametrize(("unit", "bytes_each"), [("%", 10), ("%41", 40)])
def test_a_data_uri_of_percent_signs_takes_little_memory(unit, bytes_each):
    source = "data:," + unit * 50_000
    tracemalloc.start()
    try:
        assert text_from([source], "0" * 40) is None
        assert tracemalloc.get_traced_memory()[1] < bytes_each * len(source)
    finally:
        tracemalloc.stop()


@given(st.text("%\\x4cfNu{}\né🙂"))
def test_percent_decoding_agrees_with_the_standard_library(text):
    assert percent_decoded(text) == unquote_to_bytes(text)
