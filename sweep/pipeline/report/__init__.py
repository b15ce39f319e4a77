"""What a result folder holds besides its store."""
