"""What photo apps export: one file for each."""
