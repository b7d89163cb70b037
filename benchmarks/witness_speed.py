"""How long `grade --source` takes on podman with its vendor folder, and how much memory.

Set SECJUDGE_BENCH_PODMAN to a clone of github.com/containers/podman. Without it, a generated
repository of the same size stands in, and the output says so. The first job's time is the whole
command's. A further job's is what a job on another CVE adds to it. Memory is the peak of secjudge
plus that of git. Run it with: python benchmarks/witness_speed.py
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRIAGE = Path(__file__).parents[2] / "shared" / "data" / "triage"
COMMIT = "6a6559735845f21a3066cf547b90669ef24f768b"
# The first lists 59 symbols. The last is in net/http, which hundreds of files import.
CVES = ("CVE-2023-48795", "CVE-2025-47914", "CVE-2024-37298", "CVE-2024-24791")
FIRST_SECONDS, FURTHER_SECONDS, MOST_MIB, REPEATS = 10, 2, 300, 3
MEASURED = """import resource, sys
from secjudge.cli import main
code = main(sys.argv[1:])
whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
used = [resource.getrusage(each) for each in whose]
print(sum(each.ru_utime + each.ru_stime for each in used), sum(each.ru_maxrss for each in used))
sys.exit(code)"""
USES = {
    "fmt": "fmt.Println(in)",
    "net/http": "http.Get(in)",
    "github.com/gorilla/schema": "schema.NewDecoder().Decode(nil, nil)",
    "golang.org/x/crypto/ssh": 'ssh.Dial("tcp", in, nil)',
}


def generated(folder):
    """1,100 files of its own and 6,900 vendored ones, 75 MB in all, as podman has."""
    chance = random.Random(1)
    for number in range(8000):
        [module] = chance.choices(list(USES), (85, 11, 3, 1))
        lines = [f'package p\n\nimport "{module}"\n\nfunc use(in string) {{ {USES[module]} }}\n']
        for _ in range(110):
            name = f"v{chance.getrandbits(32):x}"
            lines.append(
                f"func f{name}(a, b int) int {{\n\t{name} := a*b + 1\n\treturn {name}\n}}\n"
            )
        holder = "pkg" if number < 1100 else "vendor/example.org"
        file = folder / holder / f"p{number // 8}" / f"f{number}.go"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(lines))
    git = ["git", "-C", folder, "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    git += ["-c", "gc.auto=0"]
    for command in ("init -q", "add -A", "commit -qm Generate", "repack -adq --window=0"):
        subprocess.run([*git, *command.split()], check=True)
    return folder


def grade(folder, source, ref, cves):
    """The median seconds, by the clock and of CPU time, and the peak MiB."""
    verdict = {"label": "code_not_reachable", "status": "FALSE"}
    jobs = [
        {"job_id": each, "cve_id": each, "ref": ref, "verdict": verdict, "questions": []}
        for each in cves
    ]
    (folder / "jobs.json").write_text(json.dumps(jobs))
    flags = ["grade", "--judge", "rules", "--jobs-file", "jobs.json", "--source", source]
    flags += ["--advisories", TRIAGE / "advisories"]
    flags += ["--sbom", TRIAGE / "sboms" / f"podman-{COMMIT[:8]}.cdx.json.gz"]
    seconds, cpu, peaks = [], [], []
    for _ in range(REPEATS):
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", MEASURED, *flags], cwd=folder, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        seconds.append(time.perf_counter() - started)
        cpu.append(float(done.stdout.split()[-2]))
        peaks.append(int(done.stdout.split()[-1]) / (2**20 if sys.platform == "darwin" else 2**10))
    return statistics.median(seconds), statistics.median(cpu), max(peaks)


def report(what, figure, target, unit):
    print(f"{what}: {figure:.2f} {unit} ({'within' if figure <= target else 'OVER'} {target})")
    return figure <= target


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if clone := os.environ.get("SECJUDGE_BENCH_PODMAN"):
            source, ref = Path(clone).absolute(), COMMIT
            print(f"podman at {COMMIT[:8]}, on {os.cpu_count()} cores")
        else:
            source, ref = generated(folder / "source"), "HEAD"
            print(f"A generated tree of podman's size, not podman, on {os.cpu_count()} cores")
        first, first_cpu, peak = grade(folder, source, ref, CVES[:1])
        what = f"The first job, {CVES[0]} ({first_cpu:.2f} s of CPU)"
        met = [report(what, first, FIRST_SECONDS, "s")]
        for cve in CVES[1:]:
            both, cpu, other_peak = grade(folder, source, ref, (CVES[0], cve))
            what = f"A further job, {cve} ({cpu - first_cpu:.2f} s of CPU)"
            met.append(report(what, both - first, FURTHER_SECONDS, "s"))
            peak = max(peak, other_peak)
        met.append(report("Peak memory", peak, MOST_MIB, "MiB"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
