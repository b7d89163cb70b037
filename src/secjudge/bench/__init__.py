"""RE-Bench: how good a model is at reverse engineering, on seven axes."""
