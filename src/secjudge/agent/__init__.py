"""Regression tests for a live agent, read from EvalView's files."""
