"""Runs of any kind: their model, store, statistics, comparison and executors."""
