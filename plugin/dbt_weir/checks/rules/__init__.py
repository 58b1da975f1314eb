"""The built-in rules. Every module in this folder is imported, so a function with `@rule` needs no other entry."""
