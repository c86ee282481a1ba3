"""Classifiers on an encoder's features. Start at `phenotype.py`."""
