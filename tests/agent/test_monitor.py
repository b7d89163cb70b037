"""`agent monitor`, `regress` and `fleet`, and the whole life cycle."""

import json
import signal
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import start
from support.server import Response

from secjudge.agent.incidents import Incident, regression_case

CONFIG, INCIDENTS = ".evalview/config.yaml", Path(".evalview/incidents.jsonl")
BROKEN = {"response": "Sorry. I refunded it instead.", "steps": [{"tool": "refund"}]}


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture
def monitor(cli):
    flags = ("--interval", 0, "--history", "history.jsonl")
    return lambda cycles: cli("agent", "monitor", "--cycles", cycles, *flags)


@pytest.fixture
def blessed(cli, case, agent):
    def make(**keys):
        case(endpoint=agent.url, expected={"tools": "lookup_order"}, **keys)
        assert cli("agent", "snapshot").code == 0
        agent.requests.clear()

    return make


def test_the_whole_life_cycle(cli, case, agent, monitor):
    turns = [{"query": "Hello"}, {"query": "Where is order 7?", "context": {"user": "u1"}}]
    case(endpoint=agent.url, turns=turns, expected={"tools": "lookup_order"})
    healthy = agent.reply
    assert [cli("agent", verb).code for verb in ("run", "snapshot", "check")] == [0, 0, 0]

    agent.reply = lambda request: BROKEN if request.json["context"] else {"response": "Hello."}
    outcome = cli("agent", "check")
    assert (outcome.code, "REGRESSION" in outcome.out) == (1, True)
    assert monitor(3).code == 1
    (incident,) = lines(INCIDENTS)
    assert (incident["cycle"], incident["actual_tools"]) == (2, ["refund"])

    assert cli("agent", "regress", "--require-new").code == 0
    (file,) = Path("tests/regressions").iterdir()
    expected = yaml.safe_load(file.read_text())["expected"]
    assert expected["forbidden_tools"] == ["refund"]
    assert expected["output"]["not_contains"] == ["Sorry.", "I refunded it instead."]
    assert cli("agent", "run", file).code == 1
    assert agent.requests[-1].json["context"]["user"] == "u1"

    monitor(2)  # The new test now has incidents too.
    assert cli("agent", "regress", "--require-new").code == 1
    assert cli("agent", "fleet", "--history", "history.jsonl", "--require-clean").code == 1

    agent.reply = healthy
    assert cli("agent", "run", file).code == cli("agent", "check").code == 0


@pytest.mark.parametrize(("gate", "incidents"), [(None, 0), ("strict", 2)])
def test_a_blip_is_an_incident_only_when_strict(blessed, agent, monitor, gate, incidents):
    blessed(gate=gate)
    healthy = agent.reply
    agent.reply = lambda _: BROKEN if len(agent.requests) % 2 else healthy
    assert monitor(4).code == 0
    assert [cycle["failing_tests"] for cycle in lines("history.jsonl")] == [["order"], []] * 2
    assert len(lines(INCIDENTS) if INCIDENTS.exists() else []) == incidents


def test_an_outage_is_reported_but_is_no_incident(cli, blessed, agent, monitor):
    blessed()
    agent.reply = Response(503)
    outcome = monitor(2)
    assert (outcome.code, INCIDENTS.exists()) == (3, False)
    assert "order: could not be checked" in outcome.out
    assert "0 new tests" in cli("agent", "regress").out
    fleet = json.loads(cli("agent", "fleet", "--history", "history.jsonl", "--json").out)
    assert (fleet["fleet_pass_rate"], fleet["fleet_regressions"], fleet["clean"]) == (
        None,
        0,
        False,
    )


def test_an_alert_is_sent_until_delivered_and_pings_nobody(
    blessed, write, agent, serve, monitor, monkeypatch
):
    slack = serve(lambda _: Response(500 if len(slack.requests) == 1 else 200))
    discord = serve(lambda _: Response(204))
    monkeypatch.setenv("HOOK", f"{slack.url}/services/hidden-path")
    monkeypatch.setenv("AGENT_API_KEY", "opensesame-value")
    write(CONFIG, {"monitor": {"slack_webhook": "${HOOK}", "discord_webhook": discord.url}})
    blessed(name="<!channel> @everyone", file="a")
    agent.reply = BROKEN
    outcome = monitor(4)
    assert (len(slack.requests), len(discord.requests)) == (2, 1)
    assert "&lt;!channel&gt; @everyone: regression (tools)" in slack.requests[1].json["text"]
    assert discord.requests[0].json["allowed_mentions"] == {"parse": []}
    assert "Authorization" not in slack.requests[0].headers
    assert "hidden-path" not in outcome.out + outcome.err


@pytest.mark.parametrize("second", [{"response": "Done."}, Response(500)])
def test_an_alert_names_a_forbidden_call(cli, case, write, agent, serve, monitor, second):
    slack = serve(lambda _: Response(200))
    write(CONFIG, {"endpoint": agent.url, "monitor": {"slack_webhook": slack.url}})
    case(turns=[{"query": "one"}, {"query": "two"}], expected={"forbidden_tools": "refund"})
    assert cli("agent", "snapshot").code == 0
    agent.reply = lambda request: BROKEN if request.json["query"] == "one" else second
    said = monitor(2).out, slack.requests[0].json["text"]
    assert all("Called the forbidden 'refund'." in each for each in said)


def test_the_webhook_and_the_incident_path_are_guarded(blessed, write, agent, monitor):
    blessed()
    for config, said in (
        ({"allow_private_urls": False, "monitor": {"slack_webhook": agent.url}}, "Slack webhook"),
        ({"monitor": {"incidents_path": "../elsewhere.jsonl"}}, "outside the project"),
    ):
        write(CONFIG, config)
        outcome = monitor(1)
        assert (outcome.code, said in outcome.err, agent.requests) == (2, True, [])


def test_a_cost_spike_is_reported(blessed, write, agent, monitor):
    write(CONFIG, {"monitor": {"cost_threshold": 2}})
    agent.reply["cost"] = 0.1
    blessed()
    agent.reply["cost"] = 0.3
    assert "cost_threshold" in monitor(2).out
    assert lines("history.jsonl")[0]["cost_alerts"] == ["order"]


def test_a_signal_stops_the_monitor_and_a_cut_off_line_spoils_no_other(blessed, write):
    blessed()
    write("history.jsonl", '{"total_te')
    with start("agent", "monitor", "--history", "history.jsonl") as process:
        first = process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert (process.wait(20), "1 of 1 passed" in first) == (143, True)
    assert json.loads(Path("history.jsonl").read_text().splitlines()[1])["passed"] == 1


def test_regress_reads_evalviews_incidents_once_each(cli, write, agent, run):
    incident = {
        "version": 1,
        "timestamp": "2026-03-04T05:06:07Z",
        "test_name": "../Order Status",
        "query": "abc",
        "baseline_tools": ["lookup_order"],
        "actual_tools": ["Lookup-Order", "refund"],
        "baseline_output": "Order 7 has shipped.",
        "actual_output": "Order 7 has shipped.",
        "baseline_contains": ["shipped"],
    }
    records = [incident, 7, {"query": "no name"}, incident, incident | {"query": "other"}]
    write(INCIDENTS, "{broken\n" + "\n".join(map(json.dumps, records)))
    assert "2 new tests, 1 incident covered already, 3 bad lines" in cli("agent", "regress").out
    file = Path("tests/regressions/order-status-a9993e36.yaml")
    made = yaml.safe_load(file.read_text())
    assert made["name"] == "regression_../Order Status_2026-03-04"
    assert made["expected"] == {
        "tools": ["lookup_order"],
        "forbidden_tools": ["refund"],
        "output": {"contains": ["shipped"]},
    }
    assert run()[0].code == 0
    file.rename("tests/moved.yaml")
    assert "0 new tests" in cli("agent", "regress").out


def test_incidents_in_any_script_get_tests_of_their_own(cli, write):
    names = ["订单", "退款", "é" * 300]
    write(INCIDENTS, "\n".join(json.dumps({"test_name": name, "query": "q"}) for name in names))
    assert "3 new tests" in cli("agent", "regress").out
    assert "3 valid tests" in cli("agent", "validate").out


@given(*[st.text("abAB .\n", max_size=200)] * 2)
def test_a_regression_test_never_forbids_the_baseline(good, bad):
    incident = Incident(test_name="a", query="q", baseline_output=good, actual_output=bad)
    made = regression_case(incident)
    assert made == regression_case(incident)
    for phrase in made.expected.output.not_contains:
        assert (phrase in bad, phrase.lower() in good.lower()) == (True, False)


def history(passed, failing=()):
    counts = {"total_tests": 10, "passed": passed, "regressions": len(failing), "cost": 0.5}
    return json.dumps(counts | {"failing_tests": list(failing)}) + "\n"


def test_fleet_finds_the_odd_one_among_three(cli, write):
    write("logs/monitor-eu.jsonl", history(10) * 2 + '5\n{"total_tests": "many"}\n{"cycle": 1}\n{')
    write("logs/us-history.jsonl", history(9, "a"))
    write("logs/ap.jsonl", history(2, "ab"))
    fleet = json.loads(cli("agent", "fleet", "--dir", "logs", "--json").out)
    assert (fleet["fleet_pass_rate"], fleet["fleet_cost"], fleet["skipped_lines"]) == (
        31 / 40,
        2,
        4,
    )
    assert [each["instance"] for each in fleet["instances"]] == ["ap", "us", "eu"]
    assert [(each["instance"], each["sigma_distance"]) for each in fleet["anomalies"]] == [
        ("ap", 15)
    ]
    assert [each["test_name"] for each in fleet["fleet_wide_failures"]] == ["a"]
    assert "Anomaly: ap passes 20.0%" in cli("agent", "fleet", "--history", "logs/*.jsonl").out


def test_no_data_is_not_clean(cli, write):
    def fleet():
        return cli("agent", "fleet", "--dir", "logs", "--require-clean")

    assert fleet().code == 2
    write("logs/a.jsonl", "")
    assert (fleet().code, "pass rate no data" in fleet().out) == (1, True)
    write("logs/b.jsonl", history(10))
    assert fleet().code == 1
    write("logs/a.jsonl", history(0))
    assert fleet().code == 1
    write("logs/a.jsonl", history(10))
    assert fleet().code == 0
