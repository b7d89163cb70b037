"""The only two programs that secjudge starts: git and syft. Neither runs or fetches anything."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from secjudge.core.errors import InputError

_SYFT_SECONDS = 600
# A repository's own config can name programs: hooks, filters, a pager, a monitor, and the
# transport by which a partial clone fetches. Only plumbing that reads objects is used, which
# starts none but the last. These outrank that config.
_GIT_OPTIONS = (
    *("--no-pager", "--no-replace-objects"),
    *("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.useReplaceRefs=false"),
    # By default a large pack is mapped whole.
    *("-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=48m"),
    *("-c", "core.deltaBaseCacheLimit=32m"),
)
_GIT_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_SYFT_VARIABLES = dict.fromkeys(
    (
        "SYFT_CHECK_FOR_APP_UPDATE",
        "SYFT_GOLANG_SEARCH_REMOTE_LICENSES",
        "SYFT_GOLANG_USE_PACKAGES_LIB",  # It would run the go command, which downloads.
        "SYFT_JAVA_USE_NETWORK",
        "SYFT_JAVASCRIPT_SEARCH_REMOTE_LICENSES",
        "SYFT_PYTHON_SEARCH_REMOTE_LICENSES",
    ),
    "false",
)


def git(git_dir: Path, *arguments: str) -> bytes | None:
    """The output of a plumbing command. None when it fails."""
    done = subprocess.run(  # noqa: S603 - no shell, and a fixed program
        _git_command(git_dir, *arguments),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=_environment(_GIT_VARIABLES),
        check=False,
    )
    return None if done.returncode else done.stdout


def git_blobs(git_dir: Path, ids: Sequence[str], largest: int) -> Iterator[bytes | None]:
    """Each blob in turn. None for one that is too large, or that the repository lacks."""
    with tempfile.TemporaryFile() as requests:
        requests.write("".join(f"{each}\n" for each in ids).encode())
        requests.seek(0)
        with subprocess.Popen(  # noqa: S603 - no shell, and a fixed program
            _git_command(git_dir, "cat-file", "--batch"),
            stdin=requests,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_environment(_GIT_VARIABLES),
        ) as process:
            try:
                for _ in ids:
                    yield _next_blob(process.stdout, largest)
            except EOFError:
                raise InputError(
                    f"The repository {git_dir} is damaged", "Clone it again."
                ) from None
            finally:
                process.kill()


def syft_path() -> str | None:
    return _program("syft")


def syft(program: str, folder: Path) -> bytes:
    """A CycloneDX SBOM. It runs in an empty home, where no one's settings turn look-ups on."""
    with tempfile.TemporaryDirectory() as home:
        try:
            done = subprocess.run(  # noqa: S603 - no shell, and a fixed program
                [program, "scan", f"dir:{folder}", "--output", "cyclonedx-json"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd=home,
                env=_environment(_SYFT_VARIABLES | {"HOME": home, "XDG_CONFIG_DIRS": home}),
                timeout=_SYFT_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InputError(f"syft did not finish ({error})", "Give --sbom.") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()[-300:]
        raise InputError(f"syft failed on the source: {reason}", "Give --sbom.")
    return done.stdout


def _next_blob(output: IO[bytes] | None, largest: int) -> bytes | None:
    if not (output and (header := output.readline().split())):
        raise EOFError
    if header[-1] == b"missing":
        return None
    size, blob = int(header[2]), b""
    for start in range(0, size, largest):
        blob = output.read(min(largest, size - start))
    if not output.read(1):
        raise EOFError
    return blob if size <= largest else None


def _git_command(git_dir: Path, *arguments: str) -> list[str]:
    if not (program := _program("git")):
        raise InputError(
            f"{git_dir} is a git repository, and git is not on the PATH",
            "Install git, or give a plain folder that holds the analysed commit.",
        )
    return [program, f"--git-dir={git_dir}", *_GIT_OPTIONS, *arguments]


def _program(name: str) -> str | None:
    """A relative folder on the PATH, such as `.`, could be the source tree itself."""
    folders = (each for each in os.get_exec_path() if Path(each).is_absolute())
    return shutil.which(name, path=os.pathsep.join(folders))


def _environment(variables: dict[str, str]) -> dict[str, str]:
    """None of the user's keys, and none of the variables by which git finds another repository."""
    kept = ("PATH", "SYSTEMROOT", "TMPDIR")
    return {name: os.environ[name] for name in kept if name in os.environ} | variables
