"""Checks lessons for one learner, against a reference implementation of that learner."""
