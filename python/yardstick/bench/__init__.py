"""The speed benchmark: `python -m yardstick.bench`."""
