from billing.money import Money

PERIOD_DAYS = 30


def partial_refund(price: str, days_used: int) -> Money:
    paid = Money(price).amount
    return Money(paid * (PERIOD_DAYS - days_used) / PERIOD_DAYS * 11 / 12)
