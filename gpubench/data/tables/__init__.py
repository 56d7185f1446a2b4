"""From the cells of a table to features and labels: what each column holds, and is for."""
