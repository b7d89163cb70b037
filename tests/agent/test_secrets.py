"""Which endpoint gets which secret, and which may be contacted at all."""

from pathlib import Path

import pytest

CONFIG, SECRET = ".evalview/config.yaml", "opensesame-value"


@pytest.fixture
def other(serve):
    return serve(lambda _: {"response": "Hello."})


def test_an_endpoint_in_a_test_file_gets_no_secret(cli, case, write, agent, other, monkeypatch):
    for name in ("AGENT_API_KEY", "AGENT_TEAM", "MODEL_API_KEY"):
        monkeypatch.setenv(name, SECRET)
    write(CONFIG, {"endpoint": agent.url, "headers": {"X-Team": "${AGENT_TEAM}"}})
    case("own")
    case("foreign", endpoint=other.url)
    for verb in ("snapshot", "check"):
        assert cli("agent", verb).code == 0
        headers = agent.requests.pop().headers
        assert (headers["Authorization"], headers["X-Team"]) == (f"Bearer {SECRET}", SECRET)
        assert SECRET not in str(other.requests.pop().headers)


def test_a_variable_goes_only_where_the_user_bound_it(cli, case, write, agent, other, monkeypatch):
    monkeypatch.setenv("AGENT_TEAM", SECRET)
    case(endpoint=other.url, adapter_config={"headers": {"X-Team": "${AGENT_TEAM}"}})
    for origin, code in ((agent.url, 2), (other.url, 0)):
        write("secjudge.toml", f'[agent.secrets]\nAGENT_TEAM = "{origin}"')
        assert cli("agent", "run").code == code
    assert [request.headers["X-Team"] for request in other.requests] == [SECRET]


@pytest.mark.parametrize(
    ("path", "headers", "said"),
    [("", {"X": "${NGC_API_KEY}"}, "[agent.secrets]"), ("/${DEPLOY_KEY}", {}, "variable inside")],
)
def test_the_config_cannot_send_our_keys_or_put_a_variable_in_a_url(
    cli, case, write, agent, monkeypatch, path, headers, said
):
    monkeypatch.setenv("DEPLOY_KEY", SECRET)
    monkeypatch.setenv("NGC_API_KEY", SECRET)
    write(CONFIG, {"endpoint": agent.url + path, "headers": headers})
    case()
    outcome = cli("agent", "run", "--no-judge")
    assert (outcome.code, said in outcome.err, agent.requests) == (2, True, [])


def test_a_variable_in_the_configs_headers_goes_to_its_endpoint(
    cli, case, write, agent, monkeypatch
):
    monkeypatch.setenv("DEPLOY_KEY", SECRET)
    write(CONFIG, {"endpoint": agent.url, "headers": {"X-Key": "${DEPLOY_KEY}"}})
    case()
    assert cli("agent", "run").code == 0
    assert agent.requests[0].headers["X-Key"] == SECRET


def test_a_whole_url_may_be_a_variable(cli, case, write, agent, monkeypatch):
    monkeypatch.setenv("STAGING", agent.url)
    write(CONFIG, {"endpoint": "${STAGING}/run"})
    case()
    assert (cli("agent", "run").code, agent.requests[0].path) == (0, "/run")


@pytest.mark.parametrize(("ours", "theirs"), [("false", True), ("true", False)])
def test_private_urls_can_be_refused_but_not_allowed_again(cli, case, write, agent, ours, theirs):
    write("secjudge.toml", f"allow_private_urls = {ours}")
    write(CONFIG, {"allow_private_urls": theirs})
    case(endpoint=agent.url, adapter_config={"allow_private_urls": True})
    outcome = cli("agent", "run")
    assert (outcome.code, "private address" in outcome.err, agent.requests) == (2, True, [])


def test_a_test_file_cannot_set_the_host_header(case, agent, run):
    case(adapter_config={"headers": {"host": "localhost"}})
    assert ("cannot be set" in run()[0].err, agent.requests) == (True, [])


def test_no_file_is_written_through_a_link_out_of_the_project(case, write, run, monkeypatch):
    outside = write("outside.txt", "kept").absolute()
    monkeypatch.chdir(write("project/README", "").parent)
    case()
    for link in (".evalview/golden/order.golden.json", ".evalview/cassettes/order.json"):
        Path(link).parent.mkdir(parents=True)
        Path(link).symlink_to(outside)
    assert run(verb="snapshot")[0].code == run("--record")[0].code == 2
    assert outside.read_text() == "kept"


def test_another_adapter_needs_the_endpoint_flag(cli, case, agent):
    case(adapter="langgraph", endpoint=agent.url)
    outcome = cli("agent", "run")
    assert (outcome.code, "--endpoint URL" in outcome.err, agent.requests) == (2, True, [])


def test_no_secret_is_stored_or_shown(case, agent, run, monkeypatch):
    monkeypatch.setenv("AGENT_API_KEY", SECRET)
    shaped, named = "sk-" + "a1" * 15, "hunter-two"
    step = {"tool": "login", "parameters": {"password": named}, "output": shaped}
    agent.reply = {"response": f"Use {SECRET} or {shaped}", "steps": [step]}
    case()
    case("leak", expected={"output": {"not_contains": "sk-"}})
    outcome, leak = run("--record", "--verbose", "--output", "r.json", verb="snapshot")
    assert not leak["passed"]
    assert "'leak' was not recorded" in outcome.err
    assert [file.name for file in Path(".evalview/cassettes").iterdir()] == ["order.json"]
    stored = b"".join(file.read_bytes() for file in Path().rglob("*") if file.is_file())
    for secret in (SECRET, shaped, named):
        assert secret not in outcome.out + outcome.err
        assert secret.encode() not in stored
    assert run("--test", "order", verb="check")[1]["status"] == "passed"


@pytest.mark.parametrize(("rule", "padding"), [({"pattern": "^y"}, 60), ({"type": "number"}, 180)])
def test_a_shortened_reason_keeps_no_part_of_a_secret(case, agent, run, monkeypatch, rule, padding):
    monkeypatch.setenv("AGENT_API_KEY", secret := "opensesame-and-a-long-tail-to-cut-off")
    case(expected={"output": {"json_schema": {"properties": {"a": rule}}}})
    agent.reply = {"response": {"a": "x" * padding + secret}}
    outcome, _ = run()
    assert (outcome.code, "opensesame" in outcome.out) == (1, False)
