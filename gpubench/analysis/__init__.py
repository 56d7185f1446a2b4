"""What stored trials say: measures, comparisons, parity and gates."""
