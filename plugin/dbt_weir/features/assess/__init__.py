"""One decision on a release, from all the evidence that there is of its code."""
