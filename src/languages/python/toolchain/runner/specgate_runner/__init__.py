"""Runs inside the interpreter of a project: calls its examples, and reports the results of its tests."""
