"""Guesses at what English means. They serve the keyless judge only."""
