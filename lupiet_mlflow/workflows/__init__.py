"""One file for each command, and the steps that they share."""
