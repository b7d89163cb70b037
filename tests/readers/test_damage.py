"""Whatever is wrong with a value, reading ends in an analysis or in a message."""

import contextlib
import json

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st
from support.traces import Asked, Cve, Pipeline, to_flat, to_otlp

from secjudge.core.errors import InputError
from secjudge.cve.inputs import formats
from secjudge.cve.inputs.job import Job, read_job, record_in_trace
from secjudge.cve.inputs.spans import Span, spans_in
from secjudge.cve.inputs.spool import open_spool

GENERATIONS = ("react_flat", "react_grouped", "graph_bare_thought", "graph_routed")
ODD = [None, "", " ", "x", 0, -1, 1.5, 10**30, "nan", True, [], [None], [[]], {}, {"mode": []}]


def damaged(value, random, chance):
    """A copy with some values replaced, also inside the JSON that texts hold."""
    if random.random() < chance:
        return random.choice(ODD)
    if isinstance(value, str) and value.startswith(('{"', "[{")):
        return json.dumps(damaged(json.loads(value), random, chance))
    if isinstance(value, dict):
        return {key: damaged(item, random, chance) for key, item in value.items()}
    return [damaged(item, random, chance) for item in value] if isinstance(value, list) else value


@settings(max_examples=300)
@given(st.randoms(use_true_random=True), st.sampled_from([0.003, 0.02, 0.08]))
def test_no_damage_ends_in_a_traceback(random, chance):
    asked = [Asked("Is it called?", [("Code Keyword Search", "f", "[]")]), Asked("Is it on?")]
    cves = [Cve(f"CVE-2099-000{number}", asked) for number in range(random.randint(1, 2))]
    job = Pipeline(random.choice(GENERATIONS), *cves)
    parsed = msgspec.to_builtins(read_job(Job(0, formats.read_any(job.record, "job"))))[0]
    written = json.dumps(
        damaged(random.choice([list, to_otlp, to_flat])(job.spans), random, chance)
    )
    value = damaged(random.choice([job.record, job.output, parsed]), random, chance / 2)
    with contextlib.suppress(InputError), open_spool() as spool:
        spans = [each for each in spans_in(written.encode(), "spans") if isinstance(each, Span)]
        for span in spans:
            spool.add_span(span)
        alone = random.random() < 0.3
        record = record_in_trace("job-1", spans) if alone else formats.read_any(value, "job")
        spool.add_job(record)
        spool.add_analyses(0, read_job(Job(0, spool.job(record.job_id), spans)))
        assert {each.job_id for each in spool.analyses()} == {record.job_id}
