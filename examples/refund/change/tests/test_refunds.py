import pytest

from billing.money import Money
from billing.refunds import partial_refund


@pytest.mark.spec("billing/4.2")
@pytest.mark.parametrize(
    ("days_used", "expected"),
    [
        (10, Money("18.33")),
        (29, Money("0.92")),
    ],
)
def test_refund_covers_the_unused_days(days_used, expected):
    assert partial_refund(price="30.00", days_used=days_used) == expected
