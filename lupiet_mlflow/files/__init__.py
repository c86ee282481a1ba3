"""From bytes to typed tables: formats, headers, times and labels."""
