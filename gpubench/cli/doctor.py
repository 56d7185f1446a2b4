"""`gpubench doctor`."""

from typing import Annotated

import typer


def doctor(
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Also fit each usable back end on a small set against the reference."
        ),
    ] = False,
) -> None:
    """Show what can run here, and how to fix what cannot."""
    from rich.console import Console

    from gpubench import doctor
    from gpubench.report.terminal.findings import print_findings

    console = Console()
    print_findings(console, "Machine", doctor.machine())
    print_findings(console, "Devices", doctor.device_findings())
    print_findings(console, "Back ends", doctor.backend_findings())
    if check:
        with Console(stderr=True).status("Fitting each back end", spinner="line"):
            findings = doctor.check()
        print_findings(console, doctor.CHECK_TITLE, findings)
        raise typer.Exit(int(any(finding.status == "FAILED" for finding in findings)))
