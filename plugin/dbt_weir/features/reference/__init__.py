"""The commands that describe the rules and weir.yml. They read no project."""
