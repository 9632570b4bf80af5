"""What one clone keeps for itself, and never shares."""
