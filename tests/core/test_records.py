import contextlib
import gzip
import json
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secjudge.core import limits, records
from secjudge.core.errors import InputError
from secjudge.core.records import read_log, read_records, records_in

texts = st.text(st.characters(exclude_categories=["Cs"]), max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e9, 1e9) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)
objects = st.lists(st.dictionaries(texts, values, max_size=3), min_size=1, max_size=4)


def read(data, *options):
    Path("file").write_bytes(data)
    return [record.value for record in read_records(Path("file"), *options)]


def in_memory(data):
    return [record.value for record in records_in(data, "file")]


@given(
    objects,
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]),
    st.sampled_from([None, 0, 2]),
    st.booleans(),
)
def test_every_layout_and_encoding_reads_the_same(wanted, encoding, indent, escaped):
    def dumped(value):
        return json.dumps(value, indent=indent, ensure_ascii=escaped)

    for text in (
        dumped(wanted),
        "\r\n\r\n".join(map(dumped, wanted)),
        "".join(map(dumped, wanted)),
    ):
        data = text.encode(encoding)
        assert read(data) == read(gzip.compress(data)) == in_memory(data) == wanted


@given(objects, st.data())
def test_a_cut_off_list_is_never_read_as_a_shorter_one(wanted, data):
    whole = json.dumps(wanted, indent=1).encode()
    for reader in (read, in_memory):
        with pytest.raises(InputError, match="file is "):
            reader(whole[: data.draw(st.integers(0, len(whole) - 1))])


@given(
    st.lists(
        st.sampled_from(
            [
                b"{",
                b"}",
                b"[",
                b"]",
                b'"a"',
                b":",
                b",",
                b"\n",
                b"\xff",
                b"\0",
                b"\\",
                b'"',
                b"1e999",
            ]
        )
    )
)
def test_rubbish_raises_nothing_but_an_input_error(parts):
    with contextlib.suppress(InputError):
        assert isinstance(read(b"".join(parts), None, ("a", "a")), list)


@pytest.mark.parametrize("bad", [b'{"a": ', b'{"a": 1,', b"Starting up", b'{"a": "\xff"}', b'{"a'])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_bad_line_is_reported_and_the_rest_are_read(bad, place):
    lines, faults = [b'{"a": 1}', b'{"a": 2}'], []
    lines.insert(place, bad)
    assert read(b"\n".join(lines), faults.append) == [{"a": 1}, {"a": 2}]
    assert [fault.cause.partition(" is ")[0] for fault in faults] == [f"file, line {place + 1}"]
    with pytest.raises(InputError, match=f"line {place + 1}"):
        read(b"\n".join(lines))


def test_a_log_may_be_empty_or_all_bad():
    faults = []
    for data in (b"", b"[oops\n\xff\n"):
        Path("log").write_bytes(data)
        assert list(read_log(Path("log"), faults.append)) == []
    assert len(faults) == 2


def test_joined_files_may_each_have_a_byte_order_mark():
    assert read(b'\xef\xbb\xbf{"a": 1}\n' * 3) == [{"a": 1}] * 3


@pytest.mark.parametrize("shift", range(0, 40, 3))
def test_half_a_character_reads_alike_in_every_layout(monkeypatch, shift):
    monkeypatch.setattr(records, "_CHUNK_BYTES", 64)
    written = json.dumps({"a": " " * shift + "\ud83d \ude00 \U0001f600 \\ud83d" * 3}).encode()
    wanted = [{"a": " " * shift + "\ufffd \ufffd \U0001f600 \\ud83d" * 3}]
    assert read(written) == in_memory(written) == read(written + b"\n" + written)[:1] == wanted


def test_json_in_a_windows_code_page_is_refused_with_the_cause():
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read('[{"a": "café"}]'.encode("cp1252"))


def test_a_large_wrapper_is_streamed(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_VALUES", limits.RECORD_VALUES._replace(most=5))
    wrapper = {
        "outer": [{"skip": [{}], "inner": [{"n": n} for n in range(9)]}, {"inner": [{"n": 9}]}],
        "x": 1,
    }
    found = read(json.dumps([wrapper, {"n": 10}]).encode(), None, ("outer", "inner"))
    assert found == [{"n": n} for n in range(11)]


@pytest.mark.parametrize("second_line", [b"", b'\n{"a": 1}'])
@pytest.mark.parametrize("reader", [read, in_memory])
def test_limits_are_named(monkeypatch, second_line, reader):
    def nested(depth):
        return b'{"a":' * depth + b"1" + b"}" * depth + second_line

    assert reader(nested(100))
    for depth in (102, 100_000):
        with pytest.raises(InputError, match="nesting limit of 100"):
            reader(nested(depth))
    monkeypatch.setattr(limits, "RECORD_VALUES", limits.RECORD_VALUES._replace(most=10))
    assert reader(json.dumps(dict.fromkeys("abcdefghij", 0)).encode() + second_line)
    with pytest.raises(InputError, match="values per record"):
        reader(json.dumps(dict.fromkeys("abcdefghijk", 0)).encode() + second_line)


@pytest.mark.parametrize("start", [b'[{"a": "', b'{"a": 1}\n{"a": "'])
def test_an_endless_record_is_refused(monkeypatch, start):
    monkeypatch.setattr(limits, "RECORD_SIZE", limits.RECORD_SIZE._replace(most=limits.MIB))
    with pytest.raises(InputError, match="record size limit"):
        read(start + b"x" * 4 * limits.MIB)


def test_a_gzip_bomb_is_refused():
    with pytest.raises(InputError, match="decompressed size limit"):
        read(gzip.compress(b" " * 40 * limits.MIB))


@given(
    st.lists(st.sampled_from([{"a": 1}, {"a": [{"a": {}}] * 12}, {"a": '},{"a"'}, {"b": 2}, 3])),
    st.sampled_from([None, 1]),
    st.integers(8, 200),
)
def test_a_list_reads_the_same_wherever_its_chunks_end(values, indent, chunk):
    Path("list.json").write_text(json.dumps(values, indent=indent) * 2)
    with mock.patch("secjudge.core.records._CHUNK_BYTES", chunk):
        found = list(read_records(Path("list.json")))
    assert found == [(f"list.json, record {n}", each) for n, each in enumerate(values * 2, 1)]
