"""What models of format 1 import from here when they are loaded."""
