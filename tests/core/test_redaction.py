import json
import string
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

from secjudge.core.redaction import MASK, mask, mask_all, mask_known, remember

BODY = "a1B2c3D4" * 5
# Joined here, so that secret scanners do not take this file for a leak.
PREFIXES = ["nvapi-", "sk-", "sk_live_", "sha256~", "ghp_", "github_pat_", "glpat-", "hf_", "xoxb-"]
SHAPES = [prefix + BODY for prefix in PREFIXES]
SHAPES += ["AKIA" + BODY[:16].upper(), "AIza" + BODY[:35], f"eyJ{BODY}.eyJ{BODY}.{BODY}"]
PIECES = st.sampled_from(
    [*SHAPES, "token", "Bearer ", "password", "=", ": ", '"', "\\", "\n", "://u:", "@", "İ", BODY]
)
TEXTS = st.lists(PIECES | st.text(max_size=4), max_size=12).map("".join)


@pytest.mark.parametrize("secret", SHAPES)
@pytest.mark.parametrize("around", ["{}", "key {} here", '"a\\n{}\\n"', "İß😀 ({})"])
def test_a_credential_is_masked_and_nothing_around_it(secret, around):
    assert mask(around.format(secret)) == around.format(MASK)


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("Authorization: Bearer {}.", "ya29.a0AfH6SMBx-long_value"),
        ('{{"Authorization": "Basic {}"}}', "dXNlcjpwYXNz"),
        ("postgres://admin:{}@db/x", "hunter2"),
        ("https://x.example/?access_token={}&page=2", BODY),
        ("export NGC_API_KEY={}", BODY),
        ("aws_secret_access_key = {}", "wJalr/K7MDENG+bPxRfiCY"),
        ('SECRET_KEY = "{}"', BODY),
        ('{{\\"client_secret\\": \\"{}\\"}}', BODY),
        ("password: '{}'", "S3cr3t!pa$$"),
        ("-----BEGIN RSA PRIVATE KEY-----{}-----END RSA PRIVATE KEY-----", f"\n{BODY}\n{BODY}=\n"),
        ('"-----BEGIN PRIVATE KEY-----{}"', f"\\n{BODY}\\/{BODY}"),
    ],
)
def test_a_value_is_masked_by_what_names_it(around, secret):
    assert mask(around.format(secret)) == around.format(MASK)


@pytest.mark.parametrize(
    "code",
    [
        "token = parse_next_token2(text)",
        "token := lexer2tokenizer.Next()",
        "password = settings2values['password']",
        'password = "${DB_PASSWORD_2}"',
        "the bearer authentication scheme",
        "a task-scheduling-and-queueing-library",
        'fmt.Sprintf("https://%s:%s@%s", user, pass, host)',
        "URLs such as https://user:password@example.com leak",
        "-----BEGIN PRIVATE KEY----- is the header that the parser looks for in every file",
        "commit 5f3a9c1e7b2d4f6a8c0e1b3d5f7a9c1e3b5d7f90, max_tokens=123456789012",
    ],
)
def test_code_and_prose_stay(code):
    assert mask(code) == code


def test_real_evidence_stays():
    for path in shared("exploitiq").rglob("*.json"):
        data = json.loads(path.read_bytes())
        assert mask_all(data) == data, path.name


@given(st.text(string.printable.strip() + "é", min_size=8, max_size=30))
def test_a_configured_secret_is_masked_however_it_is_spelt(secret):
    remember(secret)
    for spelt in (secret, json.dumps(secret)[1:-1], quote(secret, safe="")):
        assert spelt not in mask_known(f"é {spelt} é") or spelt in MASK


def test_a_placeholder_key_does_not_damage_evidence():
    remember("none")
    assert mask("none of the callers") == "none of the callers"


@given(TEXTS, st.sampled_from(SHAPES), TEXTS)
def test_no_text_around_a_credential_hides_it(before, secret, after):
    assert mask(f"{before} {secret} {after}").count(secret) <= (before + " " + after).count(secret)


@given(TEXTS)
def test_masked_json_is_still_json(text):
    assert isinstance(json.loads(mask(json.dumps({"evidence": text})))["evidence"], str)


@pytest.mark.parametrize(
    "unit",
    ["eyJ-", "eyJ_", "token=a", "token\\", 'password="a', "bearer a", "://a:", "PRIVATE KEY-----"],
)
def test_text_made_of_near_misses_is_left_alone(unit):
    """At this size, a pattern that rescanned the text would not finish."""
    text = unit * (2**20 // len(unit))
    assert mask(text) == text


def test_keys_name_secrets_in_mappings():
    data = {"Password": "x", "db": [{"api-key": "y", "token": "${T}", "tokens": "3"}], SHAPES[0]: 1}
    assert mask_all(data) == {
        "Password": MASK,
        "db": [{"api-key": MASK, "token": "${T}", "tokens": "3"}],
        MASK: 1,
    }
