"""The promises of SECURITY.md that concern the whole tree."""

import ast
import re
import subprocess
import sys
import tomllib

from support import ROOT


def test_no_source_file_can_run_its_input():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                modules = {getattr(node, "module", None), *(each.name for each in node.names)}
                assert not modules & {"pickle", "marshal", "shelve"}, path
                # It starts git and syft, under the guards that test_witness_source.py tests.
                assert "subprocess" not in modules or path.match("witness/programs.py"), path
            if isinstance(node, ast.Call) and ast.unparse(node.func) != "PackageURL.from_string":
                called = ast.unparse(node.func)
                assert called not in ("eval", "exec", "compile", "os.system", "__import__"), path
                assert not called.endswith((".from_string", "unsafe_load", "full_load")), path


def test_a_local_run_opens_no_connection():
    code = (
        "import sys; from secjudge.cli import main; seen = []\n"
        "watched = ('socket.connect', 'socket.getaddrinfo', 'socket.sendto')\n"
        "sys.addaudithook(lambda event, _: event in watched and seen.append(event))\n"
        "print([main(['demo']), main(['bench', 'demo']), main(['calibrate'])], seen)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.splitlines()[-1] == "[0, 0, 0] []"


def test_a_run_name_is_never_sql(cli):
    cli("demo")
    assert cli("report", "x' OR '1'='1", "--output", "report.md").code == 2


def test_every_dependency_is_pinned():
    def name(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = sum(project["optional-dependencies"].values(), project["dependencies"])
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", pin) for pin in pins)
    assert set(map(name, wanted)) - set(map(name, pins)) == {"secjudge"}
