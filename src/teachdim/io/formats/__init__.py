"""A reader for each kind of source. Each gives rows of texts, a grid or a finished class."""
