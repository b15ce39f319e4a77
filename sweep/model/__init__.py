"""What is swept: each model declares its axes and variables, and computes one sample."""
