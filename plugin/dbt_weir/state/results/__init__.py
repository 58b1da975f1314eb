"""What builds, tests, freshness checks and replays came to, each tied to the code that it ran."""
