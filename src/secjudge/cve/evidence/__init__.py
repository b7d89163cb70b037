"""What tool results establish, and what the agent's prose claims. The checks compare the two."""
