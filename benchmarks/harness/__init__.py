"""Runs the contestants in turn, and reports on them."""
