"""Engine and Relation, and one folder for each engine."""
