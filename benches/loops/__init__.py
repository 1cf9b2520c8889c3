"""The plants of `regulation.py`, and the rivals that run beside gelato on them."""
