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
    named = any(each.run.name for each in listings)
    rows = table("Run (UTC)", *["Name"] * named, "Kind", "Status", ">Subjects", ">Passed", "Judge")
    rows.columns[0].no_wrap = True
    for run, subjects, passed in listings:
        cells = (run.id, *[run.name] * named, run.kind, run.state, subjects, passed, run.judge)
        rows.add_row(*map(plain, cells))
    console().print(rows)
