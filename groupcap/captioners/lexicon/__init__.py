"""The captioner that needs no training: a written vocabulary, matched in SigLIP's space."""
