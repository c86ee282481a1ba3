"""From documents and cases to prepared data: windows, who is at risk, and splits."""
