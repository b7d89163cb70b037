"""Analyses that look sound and are not, and some that are. Each stands for a kind of mistake."""

import json

import pytest
from support import shared

import secjudge

UNSOUND, SOUND = 35, 9


@pytest.fixture
def decisions():
    run = secjudge.grade(shared("traps") / "analyses.json", judge="rules")
    return {each.id: each.details["decision"] for each in run.subjects}


def expected(supported):
    traps = json.loads((shared("traps") / "expected.json").read_text())
    return [name for name, each in traps.items() if each["supported"] == supported]


def test_no_unsound_trap_is_supported_and_each_has_a_next_step(decisions):
    unsound = {name: decisions[name] for name in expected(False)}
    assert len(unsound) == UNSOUND
    assert [name for name, each in unsound.items() if each["status"] == "supported"] == []
    assert all(each["next_step"] for each in unsound.values())
    assert all(each["cause"] for each in unsound.values() if each["status"] == "hold")


def test_each_sound_trap_is_proved_on_quoted_evidence(decisions):
    sound = {name: decisions[name] for name in expected(True)}
    assert len(sound) == SOUND
    assert [name for name, each in sound.items() if each["basis"] != "proved"] == []
    assert all(each["evidence"] and each["label"] for each in sound.values())


def test_every_quote_stands_in_a_tool_s_output(decisions):
    for job in json.loads((shared("traps") / "analyses.json").read_text()):
        calls = [call for each in job.get("questions", []) for call in each["tool_calls"]]
        calls += job.get("other_calls", [])
        for each in decisions[job["job_id"]]["evidence"]:
            if each["origin"] == "trace":
                assert any(each["quote"] in call["output"] for call in calls), job["job_id"]


def test_no_path_to_an_embedded_server_proves_nothing(cli):
    outcome = cli("grade", "--jobs-file", shared("faults") / "embedded_server.json")
    decision = outcome.json()[0]["decision"]
    assert (decision["cause"], "starts by itself" in decision["reason"]) == ("unproven", True)
