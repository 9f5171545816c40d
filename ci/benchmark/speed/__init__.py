"""What a run costs, as ratios to the same work without gilstress."""
