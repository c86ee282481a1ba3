"""From a table's rows to documents and cases. Training and serving both read through this package."""
