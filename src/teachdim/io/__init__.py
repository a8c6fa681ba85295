"""Where classes come from: files, Python objects and built-in families. Also saved results."""
