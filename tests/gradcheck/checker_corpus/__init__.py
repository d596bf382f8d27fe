"""Synthetic layers and constraints for `benchmarks/checker.py`, each with bugs to switch on."""
