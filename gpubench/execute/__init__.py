"""Carries a plan out: one runner, over a process for each case, this process or a cluster."""
