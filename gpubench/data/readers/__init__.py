"""A module for each kind of source. Those of tables give a `Table`, and the others a `Part`."""
