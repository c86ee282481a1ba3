"""From text to what a network reads: ids of words, or a vector for each document."""
