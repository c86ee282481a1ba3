"""Tables, figures and the verdict. They are built from records, which hold no patient's data."""
