"""A comparison of two runs of any kind, as the terminal and the reports show it."""
