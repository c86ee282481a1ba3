"""Early prediction from later text. Start at `study.py`."""
