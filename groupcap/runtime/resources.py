"""The workers and GPUs that the user asked for."""

from groupcap.options import Resources

__all__ = ["Resources"]
