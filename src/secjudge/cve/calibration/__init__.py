"""Measuring the judge: against planted defects, against itself, and against labels."""
