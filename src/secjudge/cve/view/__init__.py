"""A graded run of CVE analyses, as the terminal and the reports show it."""
