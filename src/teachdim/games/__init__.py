"""Games between a teacher and a given learner: costs, strategies, transcripts and tutoring."""
