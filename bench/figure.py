"""What a benchmark reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """A bound on bawn's figure as a multiple of another's, or on the figure itself.

    With no bound, the ratio is only shown. `inverse` states it as how many times less bawn takes.
    """

    versus: str | None = None
    at_least: float | None = None
    at_most: float | None = None
    inverse: bool = False


@dataclass(frozen=True)
class Figure:
    """`values` has "bawn", and whatever it was measured beside."""

    title: str
    unit: str
    values: dict[str, float]
    targets: list[Target]

    def judge(self, target: Target) -> tuple[str, bool | None]:
        """A line of text, and whether the target is met: None if there is none, or no rival."""
        value = self.values["bawn"]
        if target.versus is None:
            label, suffix = "bawn", f" {self.unit}"
        elif target.versus not in self.values:
            return f"{target.versus} was not measured", None
        elif target.inverse:
            label, suffix, value = f"{target.versus}/bawn", "x", self.values[target.versus] / value
        else:
            label, suffix, value = f"bawn/{target.versus}", "x", value / self.values[target.versus]
        text = f"{label} = {value:.2f}{suffix}"
        if target.at_least is not None:
            return f"{text}, target at least {target.at_least:g}{suffix}", value >= target.at_least
        if target.at_most is not None:
            return f"{text}, target at most {target.at_most:g}{suffix}", value <= target.at_most
        return text, None

    def __str__(self) -> str:
        values = ", ".join(f"{name} {value:,.{0 if value >= 100 else 2}f}"
                           for name, value in self.values.items())
        verdicts = {True: "met", False: "MISSED", None: ""}
        lines = (f"    {verdicts[met]:8}{text}" for text, met in map(self.judge, self.targets))
        return "\n".join([f"  {self.title} ({self.unit}): {values}", *lines])
