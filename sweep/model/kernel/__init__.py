"""Ridge regression from a kernel, on a domain or on a table."""
