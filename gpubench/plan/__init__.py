"""From a description of a run to its cases. All bad input is refused here."""
