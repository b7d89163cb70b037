"""From a model's raw text, or a gold answer, to labels that can be compared."""
