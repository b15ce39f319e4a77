"""What the literature predicts: rates, the deterministic equivalent, bounds."""
