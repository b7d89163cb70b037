"""The pipeline's ML-OPS server: fetching jobs and spans from it, and submitting scores to it."""
