"""Upper and lower bounds on the non-clashing teaching dimension."""
