"""The chat adapter, and recording and replaying both adapters."""

import json
from pathlib import Path

import pytest
from support import shared
from support.server import completion

TAPE = Path(".evalview/cassettes/order.json")
MOCKS = {"tool_mocks": [{"tool": "lookup", "match_params": {"id": 7}, "returns": "shipped"}]}


def model(*calls):
    """A model that makes these calls one after another, then repeats their results."""

    def reply(request):
        results = [each["content"] for each in request.json["messages"] if each["role"] == "tool"]
        if len(results) == len(calls):
            return completion(" ".join(results), prompt_tokens=10)
        name, arguments = calls[len(results)]
        function = {"name": name, "arguments": json.dumps(arguments)}
        return completion(None, tool_calls=[{"id": "c", "type": "function", "function": function}])

    return reply


@pytest.fixture
def chat(case, agent):
    agent.reply = model(("lookup", {"id": 7, "verbose": True}))
    usual = {"adapter": "openai", "model": "m", "tools": [{"name": "lookup"}], "mocks": MOCKS}
    return lambda **keys: case(**usual | keys)


def test_the_chat_adapter_answers_calls_from_mocks(chat, agent, run):
    chat(adapter_config={"system_prompt": "Be brief."})
    (turn,) = run()[1]["turns"]
    assert (turn["output"], turn["calls"][0]["result"], turn["tokens"]) == (
        "shipped",
        "shipped",
        60,
    )
    last = agent.requests[-1]
    assert (last.path, last.json["model"]) == ("/v1/chat/completions", "m")
    assert last.json["tools"][0]["function"]["name"] == "lookup"
    roles = [message["role"] for message in last.json["messages"]]
    assert roles == ["system", "user", "assistant", "tool"]


def test_the_real_flight_booking_test_passes_through_a_chat_endpoint(cli, agent):
    agent.reply = model(
        ("search_flights", {"to": "Paris"}),
        ("book_flight", {"flight_id": "FL123"}),
        ("send_confirmation", {}),
    )
    script = agent.reply
    agent.reply = lambda request: (
        completion("Your confirmation for Paris is CONF-789.")
        if b'sent\\":true' in request.body
        else script(request)
    )
    file = shared("evalview/flight-booking.yaml")
    assert cli("agent", "run", file, "--endpoint", f"{agent.url}/v1").code == 0
    assert b"CONF-789" in agent.requests[-1].body


def test_an_unmocked_call_fails_when_strict_or_forbidden(chat, agent, run):
    agent.reply = model(("lookup", {"id": 8}))
    for keys, code in (
        ({}, 0),
        ({"mocks": {"strict": True}}, 1),
        ({"expected": {"forbidden_tools": "LOOKUP"}}, 1),
    ):
        chat(**keys)
        assert run()[0].code == code


def test_a_model_that_never_stops_calling_is_stopped(chat, agent, run):
    chat()
    agent.reply = model(*[("lookup", {})] * 99)
    outcome, result = run()
    assert (outcome.code, "tool rounds limit" in result["error"]) == (3, True)


@pytest.mark.parametrize("adapter", ["http", "openai"])
def test_a_replay_gives_the_same_results_with_no_request(
    cli, case, chat, agent, run, judge, adapter
):
    keys = {"turns": [{"query": "one"}, {"query": "two"}]}
    if adapter == "openai":
        chat(**keys)
    else:
        case(**keys)
        agent.reply = lambda _: {"response": f"Reply {len(agent.requests)}", "tool_calls": ["a"]}
    recorded = run("--record", "--no-judge", "--statistical", 2)[1]
    agent.requests.clear()
    outcome = cli("agent", "run", "--replay", "--json", "--statistical", 2)
    assert (outcome.code, json.loads(outcome.out)) == (0, [recorded])
    assert agent.requests == judge.requests == []


def edit_tape(change):
    tape = json.loads(TAPE.read_text())
    change(tape)
    TAPE.write_text(json.dumps(tape))


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda chat: chat(input={"query": "Another"}), "no reply left"),
        (lambda chat: chat(tools=[]), "no reply left"),
        (lambda chat: chat(mocks={"tool_mocks": {"tool": "lookup"}}), "mocked result"),
        (lambda _: edit_tape(lambda t: t["interactions"][0].update(params={"id": 8})), "arguments"),
        (lambda _: edit_tape(lambda tape: tape.update(version=2)), "newer format"),
        (lambda _: TAPE.unlink(), "no cassette"),
    ],
)
def test_a_replay_that_does_not_match_never_goes_live(chat, agent, run, spoil, said):
    chat()
    run("--record")
    agent.requests.clear()
    spoil(chat)
    outcome, result = run("--replay")
    assert (outcome.code, said in result["error"], agent.requests) == (2, True, [])


def test_an_evalview_cassette_supplies_tool_results_by_their_arguments(chat, write, agent, run):
    chat(mocks={})
    agent.reply = model(("lookup", {"id": 7}), ("lookup", {"id": 6}))
    interactions = [
        {"kind": "tool", "tool": "lookup", "params": {"id": 6}, "returns": None, "error": "gone"},
        {"kind": "tool", "tool": "lookup", "params": {"id": 7}, "returns": "here", "error": None},
    ]
    write(TAPE, json.dumps({"version": 1, "test_name": "order", "interactions": interactions}))
    for flag in ("--record", "--replay"):
        assert run(flag)[1]["turns"][0]["output"] == 'here {"error":"gone"}'


def test_a_failed_recording_keeps_the_old_one(case, agent, run):
    case()
    run("--record")
    agent.reply = None
    assert (run("--record")[0].code, run("--replay")[0].code) == (3, 0)


def test_names_neither_escape_nor_collide(case, agent, run):
    names = ["../a", "..__a", "a b", "a_b", "a.b", "é" * 300]
    for number, name in enumerate(names):
        case(name, file=number or "first", input={"query": name})
    agent.reply = lambda request: {"response": request.json["query"]}
    run("--record", verb="snapshot")
    assert len(list(Path(".evalview").glob("*/*.json"))) == 2 * len(names)
    outcome, _ = run("--replay", "--strict", verb="check")
    assert [result["status"] for result in json.loads(outcome.out)] == ["passed"] * len(names)
