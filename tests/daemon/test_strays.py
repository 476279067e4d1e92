"""Pages that a client commits outside its regions go back to the kernel once it has gone."""

import pytest
from programs import wait_until

MIB = 1 << 20


@pytest.mark.parametrize("cache", ["0", "16M"])
def test_a_departed_clients_stray_pages_go_back(start_daemon, join, cache):
    daemon = start_daemon("--memory", "64M", "--cache", cache)
    stayer, strayer = join(daemon), join(daemon)
    kept = stayer.reserve(MIB)
    stayer.fill(kept, 7)
    strayer.reserve(MIB)
    strayer.fill({"base": 512 * MIB, "size": 8 * MIB}, 1)
    assert stayer.resident() == 10 * MIB
    strayer.hang_up_lifeline()
    expected = MIB if cache == "0" else 2 * MIB
    wait_until(lambda: stayer.resident() == expected, "the stray pages have gone")
    assert stayer.is_filled(kept, 7)
