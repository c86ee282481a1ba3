"""Saved predictors, which go from a user's raw rows to an answer for each case."""
