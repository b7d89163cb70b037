import os
import subprocess
import sys
import zipfile
from pathlib import Path

from support import ROOT


def test_the_wheel_runs_the_demos_outside_the_checkout():
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(Path().glob("*.whl"))).extractall("site")
    path = os.pathsep.join((str(Path("site").absolute()), os.environ["PYTHONPATH"]))

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}, text=True)

    assert run("-c", "import secjudge; print(secjudge.__file__)").startswith(str(Path.cwd()))
    assert "3 of 5 verdicts can be published" in run("-m", "secjudge", "demo")
    assert "hallucination" in run("-m", "secjudge", "bench", "demo")
    assert Path("site/secjudge/py.typed").exists()
