from pathlib import Path

import pytest

from secjudge.core.errors import InputError
from secjudge.core.yaml_files import read_yaml

LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


def read(text, encoding="utf-8"):
    Path("t.yaml").write_bytes(text.encode(encoding))
    return read_yaml(Path("t.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_saved_forms_give_the_same_data(encoding):
    text = "\r\na: &a {name: café}\r\ncase:\r\n  <<: *a\r\n  text: |\r\n    two\r\n    lines\r\n"
    assert read(text, encoding)["case"] == {"name": "café", "text": "two\nlines\n"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "line 2 is not valid YAML: the key 'a' appears twice"),
        ("a: [1", "is not valid YAML"),
        ("a: 2026-13-45", "is not valid YAML"),
        ("a: !!python/name:os.getcwd", "tag .* is not allowed"),
        (LAUGHS, "alias expansion limit"),
        ("a: &a [*a]", "alias expansion limit"),
        ("[" * 5000, "nesting limit"),
        (f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}", "nesting limit"),
    ],
    ids=range(8),
)
def test_bad_yaml_is_refused_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
