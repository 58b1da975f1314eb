"""Erases people from every copy of their data, keeps them from coming back, and proves both by reading again."""
