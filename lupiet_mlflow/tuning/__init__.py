"""Searches over a job's settings, with Optuna."""
