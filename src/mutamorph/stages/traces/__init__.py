"""Checks the recorded ports of a simulation against rules, and one run against another."""
