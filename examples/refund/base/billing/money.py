from __future__ import annotations

from decimal import ROUND_HALF_UP, Decimal


class Money:
    def __init__(self, amount: str | Decimal) -> None:
        self.amount = Decimal(amount).quantize(Decimal("0.01"), ROUND_HALF_UP)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Money) and self.amount == other.amount
