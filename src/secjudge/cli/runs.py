"""`secjudge runs`."""


def runs() -> None:
    """List the stored runs, newest first."""
    from secjudge.core.settings import Settings
    from secjudge.report.terminal import console, plain, say, table
    from secjudge.runs.store import Store

    with Store(Settings()) as store:
        listings = store.runs()
    if not listings:
        say("No runs yet. Try: secjudge demo")
        return
    rows = table("Run (UTC)", "Kind", "Status", ">Subjects", ">Passed", "Judge")
    rows.columns[0].no_wrap = True
    for run, subjects, passed in listings:
        rows.add_row(run.id, run.kind, run.state, str(subjects), str(passed), plain(run.judge))
    console().print(rows)
