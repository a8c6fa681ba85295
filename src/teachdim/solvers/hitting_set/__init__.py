"""Minimum hitting set, and the problems that reduce to it: teaching sets, RTD and panels."""
