"""Small advisories, SBOMs and trees, and jobs to decide by them."""

import json
import os
import subprocess
from pathlib import Path

CVE = "CVE-2031-1000"
REPOSITORY = "https://example.com/acme/shop"


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return path


def job(label, **fields):
    """It has no trace unless one is given, so the witness alone decides it."""
    verdict = {"label": label, "status": "TRUE" if label == "vulnerable" else "FALSE"}
    named = {"job_id": label, "cve_id": CVE, "repository": REPOSITORY, "schema_version": 2}
    return named | {"verdict": verdict, "questions": []} | fields


def record(name, ecosystem, *events, specific=None, **fields):
    events = events or ({"introduced": "0"}, {"fixed": "1.5.0"})
    affected = {
        "package": {"name": name, "ecosystem": ecosystem},
        "ranges": [{"type": "ECOSYSTEM", "events": list(events)}],
        "ecosystem_specific": specific or {},
    }
    return {"id": "OSV-2031-1", "aliases": [CVE], "affected": [affected]} | fields


def go_record(*symbols, module="example.org/go-codec", path="example.org/go-codec/wire", **fields):
    return record(
        module, "Go", specific={"imports": [{"path": path, "symbols": symbols}]}, **fields
    )


def component(purl, place=None, **fields):
    properties = [{"name": "syft:location:0:path", "value": place}] if place else []
    name = purl.partition("@")[0].rpartition("/")[2]
    return {"type": "library", "name": name, "purl": purl, "properties": properties} | fields


def cyclonedx(*components, of="file", **fields):
    listed = [component(each) if isinstance(each, str) else each for each in components]
    metadata = {"component": {"type": of, "name": "shop"}}
    head = {"bomFormat": "CycloneDX", "specVersion": "1.6", "metadata": metadata}
    return head | {"components": listed} | fields


def stream(depth, level="symbol", mode="source", caller="main.go"):
    frame = {"module": "example.org/go-codec", "version": "v1.0.0"}
    imported = frame | {"package": "example.org/go-codec/wire"}
    entry = {"module": "shop", "package": "shop", "function": "main"}
    entry["position"] = {"filename": caller, "line": 14}
    traces = [
        [frame],
        [imported],
        [imported | {"function": "Decode"}, *[entry] * (mode == "source")],
    ]
    messages = [
        {"config": {"protocol_version": "v1.0.0", "scan_level": level, "scan_mode": mode}},
        {"osv": go_record("Decode")},
        *({"finding": {"osv": "OSV-2031-1", "trace": each}} for each in traces[:depth]),
    ]
    return write("scan.json", "\n".join(json.dumps(each, indent=2) for each in messages))


def tree(files, root="shop"):
    for path, text in files.items():
        write(Path(root, path), text)
    return Path(root)


def git(root, *arguments):
    who = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    clean = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", "-C", root, *who, *arguments], env=clean, text=True)


def commit(files, root="shop"):
    git(tree(files, root), "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Change the shop")
    return git(root, "rev-parse", "HEAD").strip()


def run(cli, jobs, **inputs):
    """Each input is a path, or the data to write in a file for that flag."""
    flags = ["--jobs-file", write("jobs.json", jobs)]
    for flag, value in inputs.items():
        is_path = isinstance(value, str | Path)
        flags += [f"--{flag}", value if is_path else write(f"{flag}.json", value)]
    return cli("grade", "--judge", "rules", *flags)


def decide(cli, one, **inputs):
    outcome = run(cli, job(one) if isinstance(one, str) else one, **inputs)
    assert outcome.code == 0, outcome.err
    return outcome.json()[0]["decision"]


def ruling(decision):
    return decision["basis"] or decision["cause"] or decision["status"]


def without_syft(monkeypatch):
    """The tests must not depend on whether it is installed."""
    monkeypatch.setattr("secjudge.cve.witness.source.syft_path", lambda: None)
