"""The columns that a phase diagram can have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    """What one column of heatmaps shows.

    Attributes
    ----------
    heading
        Its title, in which `{claim}` stands for the label of the claim.
    part
        The part of the fits that it shows, such as `exponent` for `bias_exponent`.
    minus
        A part to subtract from that.
    """

    heading: str
    part: str
    minus: str | None = None


COLUMNS = {
    "measured": Column("Measured", "exponent"),
    "theory": Column("{claim}", "theory"),
    "prior": Column("Prior bound", "prior"),
    "difference": Column("Measured − {claim}", "exponent", minus="theory"),
    "equivalent": Column("Equivalent", "predicted"),
    "residual": Column("Measured − equivalent", "exponent", minus="predicted"),
}
