"""A benchmark run, as the terminal and the reports show it."""
