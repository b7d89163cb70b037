"""Agent tests, as the terminal and the reports show them."""
