"""Readers: the only code that knows a pipeline's wire formats. Each ends in an `Analysis`."""
