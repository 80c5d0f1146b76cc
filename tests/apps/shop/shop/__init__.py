"""A small shop, whose background work is in tasks.py."""
