"""The failures that a user can act on. Each message is one line: the place, the cause and the cure."""

from collections.abc import Sequence


class FeatselError(ValueError):
    """Bad data, or a job that cannot be done. A ValueError, as scikit-learn expects."""


class UsageError(FeatselError):
    """Options that are wrong whatever the data holds."""


class FeatselWarning(UserWarning):
    """A notice of an estimator, which its command would print."""


class Remark(str):
    """A notice that only says how a run went. It leaves nothing to check, so no estimator warns of it."""


def some_of(names: list[str], limit: int = 5) -> str:
    """Quote the first few names for a message, with control characters escaped."""
    shown = ", ".join(repr(str(name)) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def counted(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def one_line(text: str) -> str:
    """Show line breaks and terminal codes as escapes, so that a user's text stays text."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{option} must be one of {', '.join(choices)}, not {value!r}")
