"""A module for each kind of source. Each gives a `SourceTable`, or else a `Part`."""
