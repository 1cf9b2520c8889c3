"""The tasks of `plants.py`, and their simulators."""
