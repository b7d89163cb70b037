"""Looking things up in one job of a results file."""


def metric(result, name, question=None):
    (found,) = (
        each
        for each in result["metrics"]
        if each["metric_name"].endswith(name) and each["question"] == question
    )
    return found


def kinds(result, stage=None, question=None):
    return {
        each["kind"]
        for each in result["findings"]
        if stage in (None, each["stage"]) and question in (None, each["question"])
    }


def by_id(results):
    return {result["job_id"][:8]: result for result in results}
