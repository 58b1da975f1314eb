"""`weir pii`: the inventory of personal data, its tags, and a scan of the warehouse for more."""
