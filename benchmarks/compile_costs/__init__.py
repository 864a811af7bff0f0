"""The parts of compiling.py."""
