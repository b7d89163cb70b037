"""The synthetic jobs that `demo` grades and `calibrate` plants defects in."""

from pathlib import Path

DEMO_JOBS = Path(__file__).with_name("demo_jobs.json")
SOUND_DEMO_JOBS = ("demo-1", "demo-2", "demo-3")
"""The others have defects already."""
