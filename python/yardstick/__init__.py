"""Yardstick's trainer and probes. `python -m yardstick PLAN` runs a plan."""
