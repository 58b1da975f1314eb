"""What each run of a recorded model measured, and what the runs say together: a stall, a jump, or all as usual."""
