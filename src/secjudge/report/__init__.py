"""Runs and comparisons, shown in the terminal or written as files."""
