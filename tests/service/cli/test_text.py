"""Values as the terminal shows them."""

from plserve.cli.text import percent, table


def test_a_share_under_one_is_never_shown_as_certain():
    shares = [0.99999, 1.0, 0.5, None, float("nan")]
    assert list(map(percent, shares)) == [">99.9%", "100.0%", "50.0%", "-", "-"]
    assert table([("P", map(percent, shares[:3]))]).splitlines()[2:] == [
        ">99.9%",
        "100.0%",
        " 50.0%",
    ]
