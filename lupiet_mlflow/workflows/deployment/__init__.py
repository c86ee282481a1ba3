"""Using a registered model: `evaluate`, `predict` and `promote`."""
