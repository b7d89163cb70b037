"""Until run.py calls `grade.check`."""

from secjudge.cve.grade import check as examine

__all__ = ["examine"]
