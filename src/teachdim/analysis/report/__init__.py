"""The report: one self-contained page that shows a class, its dimensions and its lessons."""
