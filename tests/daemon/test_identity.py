"""A client can say which region it means, since a name may pass to another."""

import os

import pytest
import wire


def refusal(client, method, **params):
    with pytest.raises(wire.Refused) as caught:
        client.call(method, **params)
    return caught.value.code


@pytest.mark.parametrize("method", ["attach", "remove"])
def test_a_successor_is_not_taken_for_the_region(daemon, join, method):
    client = join(daemon)
    first = client.reserve(4096, name="n")["identity"]
    assert client.call("attach", name="n", identity=first)["identity"] == first
    client.call("remove", name="n", identity=first)
    assert refusal(client, method, name="n", identity=first) == "not-found"
    second = client.reserve(4096, name="n")["identity"]
    for wrong in first, 0:
        assert refusal(client, method, name="n", identity=wrong) == "not-found"
    listed = {row["name"]: row["identity"] for row in client.call("regions")["regions"]}
    assert listed == {None: first, "n": second}


def test_a_wait_for_one_draft_ends_with_that_draft(daemon, join):
    maker, reader = join(daemon), join(daemon)
    for ending in "release", "publish":
        draft = maker.reserve(4096, name="n", draft=True)
        wait = reader.start_waiting("attach", name="n", identity=draft["identity"])
        maker.call(ending, region=draft["region"])
        if ending == "publish":
            assert reader.result_of(wait)["identity"] == draft["identity"]
        else:
            with pytest.raises(wire.Refused, match="has ended"):
                reader.result_of(wait)


def test_an_evicted_client_removes_nothing(daemon, join):
    evicted = join(daemon)
    evicted.reserve(4096, name="n", draft=True)
    evicted.call("evict", pid=os.getpid())
    successor = join(daemon)
    successor.reserve(4096, name="n")
    assert refusal(evicted, "remove", name="n") == "denied"
    successor.call("attach", name="n")


def test_identity_survives_a_crash(supervised, join):
    daemon = supervised()
    client = join(daemon)
    first = client.reserve(4096, name="n", seq=1)
    daemon.crash()
    client.resume()
    assert client.reserve(4096, name="n", seq=1) == first
    client.call("attach", name="n", identity=first["identity"])


def test_a_daemon_without_the_state_reuses_ids_but_not_identities(start_daemon, join):
    rows = []
    for _ in range(2):
        client = join(start_daemon())
        client.reserve(4096, name="n")
        rows += client.call("regions")["regions"]
    assert rows[0]["id"] == rows[1]["id"]
    assert refusal(client, "attach", name="n", identity=rows[0]["identity"]) == "not-found"
