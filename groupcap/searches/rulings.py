"""A ruling: what a reviewer said of a refinement, as the value of a decision."""

from groupcap.searches.spellings import family_of

APPROVED, REJECTED = "approved", "rejected"
REWORDED = "reworded: "  # and then the words


def refinement_id(query: str, suggestion: str) -> str:
    """The same for every spelling and plural of either."""
    return f"{family_of(query)}/{family_of(suggestion).replace('grey', 'gray')}"


def wording_in(ruling: str) -> str:
    """Blank unless it is a rewording."""
    return ruling.removeprefix(REWORDED) if ruling.startswith(REWORDED) else ""
