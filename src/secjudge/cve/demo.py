"""The synthetic jobs that `demo` grades and `calibrate` plants defects in."""

from pathlib import Path

DEMO_JOBS = Path(__file__).with_name("demo_jobs.json")
SOUND_DEMO_JOBS = ("demo-1", "demo-2", "demo-3")
"""The others have defects already."""

DEMO_AUTHOR = "demo"
DEMO_REVIEW = {
    "job": "demo-4",
    "label": "vulnerable",
    "reason": "make_thumbnail decodes each upload",
    "reviewer": "demo",
}
