from collections import defaultdict

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
from views.scripted import scripted

from smsim import InputError
from smsim.views import perfetto


def test_the_trace_has_a_track_for_each_pipe_warp_and_block(tmp_path):
    scripted().write_perfetto(tmp_path / "run.pftrace")
    names, tracks = {}, defaultdict(list)
    for packet in Trace.FromString((tmp_path / "run.pftrace").read_bytes()).packet:
        if packet.HasField("track_descriptor"):
            names[packet.track_descriptor.uuid] = packet.track_descriptor.name
        elif (event := packet.track_event).type == event.TYPE_COUNTER:
            tracks[names[event.track_uuid]].append((packet.timestamp, event.double_counter_value))
        else:
            tracks[names[event.track_uuid]].append((packet.timestamp, event.name or "end"))

    assert tracks["sfu"] == [(0, 0), (5, 0), (10, 100), (15, 60), (20, 0)]
    warp = tracks["partition 0, warp slot 0"]
    assert warp[::2] == [
        (0, "LDG.E"),
        (1, "long_scoreboard"),
        (8, "FFMA"),
        (9, "wait"),
        (12, "MUFU.EX2"),
    ]
    assert warp[1::2] == [(cycle, "end") for cycle in (1, 8, 9, 12, 13)]
    assert tracks["SM 0, block slot 2"] == [(0, "block 2"), (18, "end")]


def test_a_missing_perfetto_is_named_with_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setattr(perfetto, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[report\]"'):
        scripted().write_perfetto(tmp_path / "run.pftrace")
