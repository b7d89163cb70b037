"""pydantic-evals making CALLS judge calls, 16 at a time: pydantic_evals_run.py URL CALLS."""

import sys

from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import LLMJudge

url, calls = sys.argv[1], int(sys.argv[2])
model = OpenAIChatModel("mock", provider=OpenAIProvider(base_url=url, api_key="none"))
dataset = Dataset(
    name="speed",
    cases=[Case(name=str(number), inputs=f"Answer {number}") for number in range(calls)],
    evaluators=[LLMJudge(rubric="The answer is supported.", model=model)],
)


async def echo(text):
    return text


report = dataset.evaluate_sync(echo, max_concurrency=16, progress=False)
assert sum(len(case.assertions) for case in report.cases) == calls
