from fractions import Fraction

import pytest

from tracetune import UsageError
from tracetune.basics.ranges import parse_window
from tracetune.basics.units import Unit, show, show_interval, show_moment


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.99996, Unit.SECONDS, "1.00 s"),
        (0.0123456, Unit.SECONDS, "12.3 ms"),
        (3600.0, Unit.SECONDS, "3,600 s"),
        (1023, Unit.BYTES, "1023 B"),
        (3 * 2**20, Unit.BYTES, "3.00 MiB"),
        (1234567, Unit.COUNT, "1,234,567"),
        (2.5e9, Unit.COUNT, "2.50 G"),
        (0.8047, Unit.FRACTION, "80.5%"),
        (float("nan"), Unit.RATIO, "–"),
    ],
)
def test_show(value, unit, text):
    assert show(value, unit) == text


def test_moments_have_the_digits_that_tell_them_apart():
    assert show_moment(3599.999999998, 1e-9) == "3599.999999998 s"
    assert show_interval(0.2441, 0.2443) == "244.100 – 244.300 ms"


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("1.5:2", ("1.5", "2")),
        ("20ms:35ms", ("0.02", "0.035")),
        (" 5 µs : 1e-3 ", ("0.000005", "0.001")),
        ("1:", ("1", None)),
    ],
)
def test_windows(text, ends):
    assert parse_window(text) == tuple(end and Fraction(end) for end in ends)


@pytest.mark.parametrize("text", ["", "1", "1:1", "-1:2", "1:2:3", "nan:inf", "1,5:2", "1 day:2"])
def test_what_is_no_window(text):
    with pytest.raises(UsageError):
        parse_window(text)
