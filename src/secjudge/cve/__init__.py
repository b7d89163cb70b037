"""Grading the runs of a CVE-analysis pipeline."""
