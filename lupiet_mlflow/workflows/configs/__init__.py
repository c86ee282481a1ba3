"""The config of each command, and the reading of config files."""
