import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.providers import overrides, text


@given(
    st.text(), st.integers(-1, 40), st.sampled_from([len, text.utf8_bytes, text.json_bytes, text.utf16_units])
)
def test_text_is_cut_to_the_longest_start_that_fits(whole, limit, measure):
    marked = (whole[:length] + "…" for length in reversed(range(len(whole))))
    longest = next((each for each in (whole, *marked) if measure(each) <= limit), "")
    assert text.cut(whole, limit, measure) == longest


@pytest.mark.parametrize(
    ("measure", "size"), [(text.utf8_bytes, 7), (text.json_bytes, 8), (text.utf16_units, 4)]
)
def test_each_measure_counts_in_its_own_unit(measure, size):
    assert measure('é🎉"') == size


def test_overrides_merge_deeply_and_null_removes():
    payload = {"a": {"b": 1, "c": 2}, "d": [1], "e": 1, "kept": None}
    patch = {"a": {"b": None, "x": 3}, "d": [2], "e": {"f": None, "g": 1}, "absent": None}
    assert overrides.merge(payload, patch) == {"a": {"c": 2, "x": 3}, "d": [2], "e": {"g": 1}, "kept": None}
    assert payload["a"] == {"b": 1, "c": 2}
