import gzip
import os
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.core.files import files_in, read_text, read_toml
from secjudge.core.settings import Settings

TEXT = "name = 'Zoë’s café'\n\nsize = 3\n"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def saved(data, name="file"):
    Path(name).write_bytes(data)
    return Path(name)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_saved_forms_give_the_same_text(encoding, line_end, pack):
    path = saved(pack(TEXT.replace("\n", line_end).encode(encoding)))
    assert read_text(path) == TEXT
    assert read_toml(path) == {"name": "Zoë’s café", "size": 3}


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff")))
def test_utf_8_is_never_taken_for_something_else(text):
    assert read_text(saved(f"a = {text}".encode())) == f"a = {text}"


@pytest.mark.parametrize("shift", range(4))
def test_a_character_may_straddle_the_sample(shift):
    text = "a" * shift + "é€" * 300_000
    assert read_text(saved(text.encode())) == text


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_settings_files_in_every_saved_form(encoding):
    saved("JUDGE_MODEL=small\r\n\r\nBASE=b\r\n".encode(encoding), ".env")
    saved("allow_private_urls = false\r\n".encode(encoding), "secjudge.toml")
    settings = Settings()
    assert (settings.variable("JUDGE_MODEL"), settings.network.allow_private_urls) == (
        "small",
        False,
    )


def test_a_pipe_is_read():
    os.mkfifo("pipe")
    writer = threading.Thread(target=saved, args=(TEXT.encode("utf-16"), "pipe"))
    writer.start()
    assert read_text(Path("pipe")) == TEXT
    writer.join()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(b"a = 1")[:-5], "cut-off or damaged gzip"),
        (b"\x81\x8d\xd8\x00\xd8\x90\x9d", "not text in a known encoding"),
        (b"a = ", "not valid TOML"),
        (b"a = " + b"[" * 5000, "nesting limit"),
        (b"#" * (limits.MIB + 1), "size limit of 1 MiB"),
    ],
    ids=range(5),
)
def test_bad_files_are_named(data, message):
    with pytest.raises(InputError, match=f"file .*{message}"):
        read_toml(saved(data))


def test_a_folder_or_nothing_in_place_of_a_file():
    with pytest.raises(InputError, match="is a folder"):
        read_text(Path())
    with pytest.raises(InputError, match="does not exist"):
        read_text(Path("absent"))


def test_a_folder_lists_its_visible_files_in_order():
    for name in ("b.JSON", "a/c.json.gz", ".hidden/d.json", "._b.json", "__MACOSX/e.json", "f.txt"):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).touch()
    assert files_in(Path("in"), (".json",)) == [Path("in/a/c.json.gz"), Path("in/b.JSON")]
    with pytest.raises(InputError, match=r"holds no \.csv file"):
        files_in(Path("in"), (".csv",))
