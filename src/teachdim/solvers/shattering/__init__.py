"""The largest shattered set, in dense and in sparse tables."""
