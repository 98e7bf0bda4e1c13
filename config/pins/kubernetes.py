"""The Kubernetes minors that a stack may name."""

from datetime import date

DEFAULT_MINOR = "1.36"

END_OF_LIFE = {
    "1.34": date(2026, 10, 27),
    "1.35": date(2027, 2, 28),
    "1.36": date(2027, 6, 28),
}
