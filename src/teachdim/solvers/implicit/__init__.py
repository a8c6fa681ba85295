"""Teaching sets in classes that are too large to list, and the built-in such classes."""
