"""The JSON messages between a command and the CLI daemon."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgmind
from pgmind.cli.daemon import protocol
from pgmind.server import ServerError

# The keys of the protocol itself, which a memory's metadata may also use.
KEYS = st.sampled_from(["class", "result", "error", "created_at"])
METADATA = st.recursive(st.none() | st.integers() | st.text(), lambda child: st.dictionaries(KEYS, child))
RESTATEMENTS = st.builds(pgmind.Restatement, metadata=METADATA)


@given(
    st.none()
    | st.booleans()
    | st.integers()
    | RESTATEMENTS
    | st.lists(RESTATEMENTS, max_size=3)
    | st.builds(pgmind.Agent)
    | st.builds(pgmind.Stored)
)
def test_result_survives_a_round_trip(result):
    response = protocol.encode_result(result)
    assert response.count(b"\n") == 1
    assert protocol.decode_response(response) == result


def test_request_preserves_a_lone_surrogate_and_is_declined_for_another_fingerprint():
    call = protocol.Call("store", {"content": "caf\udce9"}, "key", None)
    request = protocol.encode_request("a", call)
    assert json.loads(request)["call"]["method"] == "store"
    assert protocol.decode_request(request, "a") == call
    assert protocol.decode_request(request, "b") is None
    with pytest.raises(protocol.DaemonUnavailable):
        protocol.decode_response(protocol.DECLINED)


@pytest.mark.parametrize(
    ("error", "expected_class"),
    [
        (pgmind.NotFound("no memory 7", "List them."), pgmind.NotFound),
        (ServerError("not started"), pgmind.Error),
        (KeyError("x"), pgmind.Error),
    ],
)
def test_error_keeps_its_text(error, expected_class):
    with pytest.raises(expected_class) as caught:
        protocol.decode_response(protocol.encode_error(error))
    assert str(caught.value) == str(error)
