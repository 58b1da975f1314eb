"""What erasures store in the warehouse: the list of erased people, and a receipt for each run."""
