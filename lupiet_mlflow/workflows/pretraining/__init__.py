"""Training an encoder on billing codes. Start at `pretrain.py`."""
