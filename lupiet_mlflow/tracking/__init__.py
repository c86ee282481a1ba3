"""Runs, packaged models and the registry. No other package imports MLflow."""
