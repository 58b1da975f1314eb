"""The results of builds, tests, freshness checks and replays, each tied to the code that it ran."""
