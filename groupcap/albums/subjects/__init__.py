"""What an album is of: a tree of subjects, and the one that its photos carry."""
