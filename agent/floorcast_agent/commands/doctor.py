"""floorcast doctor"""

import typer


def doctor() -> None:
    """Show the devices, models and server that Floorcast finds, and how to mend what is missing."""
    from floorcast_agent.checks import Status, run_checks

    broken = False
    for finding in run_checks():
        typer.echo(f"{finding.status.value:8} {finding.subject:15} {finding.detail}")
        if finding.advice:
            typer.echo(f"{'':24} -> {finding.advice}")
        broken |= finding.status is Status.BROKEN
    if broken:
        raise typer.Exit(1)
