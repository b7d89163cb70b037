"""Whether the tool results back a verdict, and so whether to publish it."""
