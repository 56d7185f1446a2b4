"""Shows results: `terminal`, `html` and `exports`, beside the modules that those share."""
