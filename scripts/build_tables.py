"""Build the id tables that `secjudge bench` ships, and their notices.

python scripts/build_tables.py ../shared/data/re
"""

import json
import sys
from pathlib import Path

from secjudge.core.tables import read_table

ROOT = Path(__file__).parents[1]
TABLES = ROOT / "src" / "secjudge" / "bench" / "data" / "tables.json"
CAPA_COMMIT = "801a792"

NOTICE = """\
secjudge ships one file of outside data, secjudge/bench/data/tables.json. It holds ids, names and
links between ids from the three sources below, and nothing else of them.

== MITRE CWE {cwe} (https://cwe.mitre.org) ==

{cwe_terms}

== MITRE ATT&CK Enterprise {attack} (https://attack.mitre.org) ==

{attack_terms}

== capa rules at {capa} (https://github.com/mandiant/capa-rules) ==

The capability names are the names of Mandiant's capa rules, used under the Apache License,
Version 2.0. Its text is in LICENSE.
"""


def build(source: Path) -> tuple[str, str]:
    """The text of the tables and of the notice."""

    def rows(name: str) -> list[dict[str, str]]:
        return [record.value for record in read_table(source / name, ["name"])]

    cwe, attack = rows("cwe/cwe.csv"), rows("attack/enterprise_techniques.csv")
    versions = {
        "cwe": cwe[0]["cwe_version"],
        "attack": attack[0]["attack_version"],
        "capa": CAPA_COMMIT,
    }
    tables = {
        "cwe": [
            [row["id"], row["name"], row["kind"], row["parents"].replace(";", " ").split()]
            for row in cwe
        ],
        "attack": [
            [row["id"], row["name"], row["revoked_by"], row["deprecated"] == "true"]
            for row in attack
        ],
        "capa": sorted(row["name"] for row in rows("capa/capabilities.csv")),
    }
    parts = [f'"versions": {json.dumps(versions)}'] + [
        f'"{name}": [\n' + ",\n".join(map(json.dumps, entries)) + "\n]"
        for name, entries in tables.items()
    ]
    terms = {
        f"{name}_terms": (source / name / "LICENSE.txt").read_text("utf-8").strip()
        for name in ("cwe", "attack")
    }
    return "{\n" + ",\n".join(parts) + "\n}\n", NOTICE.format(**versions, **terms)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for path, text in zip((TABLES, ROOT / "NOTICE"), build(Path(sys.argv[1])), strict=True):
        path.write_text(text, "utf-8")
