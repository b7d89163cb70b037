"""The LLM judge, and the chat client that it shares with benchmarks and agent tests."""
