"""A capture with damage in its bytes, its members or its events is refused in one line, or runs."""

import io
import json
import zipfile

import pytest
import zstandard
from capture.pretender import PROGRAM
from fuzzing import FEWER, check, refusal_or_result
from hypothesis import given
from hypothesis import strategies as st

import smsim
from smsim.capture.reader import Capture
from smsim.capture.records import EVENTS, HEADER, PACK_BYTES

pytestmark = pytest.mark.fuzz

BYTES, SOUND = PROGRAM.read_bytes(), Capture(PROGRAM)
with zipfile.ZipFile(PROGRAM) as archive:
    MEMBERS = {name: archive.read(name) for name in archive.namelist()}
LINES = [event.model_dump(mode="json") for event in SOUND.events]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "input.smcap"


def places(size):
    """Most often near an end, where an archive and a frame describe themselves."""
    return st.integers(0, size - 1) | st.integers(-min(size, 256), min(size, 64) - 1)


def damage(data):
    """The bytes with one changed, with one more, with one fewer, or cut off."""

    def spliced(place, new, removed):
        return data[:place] + new + data[place:][removed:]

    lengths = st.sampled_from([0, 1, len(data)])
    return st.builds(spliced, places(len(data)), st.binary(max_size=1), lengths)


def save(path, members):
    """The archive's checksums are right, whatever its members hold. None leaves one out."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in (MEMBERS | members).items():
            if data is not None:
                archive.writestr(name, data)
    path.write_bytes(buffer.getvalue())


def everything(capture):
    regions = [region.before for launch in capture.launches for region in launch.regions]
    contents = [*(launch.cubin for launch in capture.launches), *regions]
    return capture.header, capture.events, [capture.read(each).tobytes() for each in contents]


EVERYTHING = everything(SOUND)


@given(damage(BYTES))
def test_a_damaged_file_is_refused_or_holds_all_that_it_did(path, data):
    path.write_bytes(data)
    with refusal_or_result():
        smsim.load(path)
        assert everything(Capture(path)) == EVERYTHING


def damaged_member(name):
    ways = st.none() | damage(MEMBERS[name])
    if name != HEADER:
        ways |= damage(zstandard.decompress(MEMBERS[name], PACK_BYTES)).map(zstandard.compress)
    return st.fixed_dictionaries({name: ways})


@given(st.one_of(*map(damaged_member, MEMBERS)))
def test_a_damaged_member_is_refused_or_read(path, members):
    save(path, members)
    with refusal_or_result():
        assert len(smsim.load(path).kernels) <= len(SOUND.launches)
        everything(Capture(path))


@given(st.sampled_from(sorted(MEMBERS)), st.integers(0, 999))
def test_a_member_that_is_cut_off_is_refused_as_that(path, name, thousandths):
    save(path, {name: MEMBERS[name][: len(MEMBERS[name]) * thousandths // 1000]})
    with pytest.raises(smsim.InputError, match="damaged or cut off"):
        everything(Capture(path))


ABSENT = object()
NUMBERS = [
    -2,
    -1,
    0,
    1,
    2,
    3,
    7,
    33,
    255,
    256,
    1024,
    3824,
    1 << 20,
    (1 << 32) - 1,
    1 << 37,
    1 << 61,
]
OTHERS = [ABSENT, None, True, 0.5, 1 << 64, "", "00", "a\nb", "rounds", "weights", "fill", [], {}]
TURNS = st.fixed_dictionaries(
    {},
    optional={
        "after": st.lists(st.integers(0, 1), max_size=2),
        "awaited": st.lists(st.integers(0, 1), max_size=1),
        "priority": st.sampled_from([-1, 1 << 70]),
        "replay": st.integers(0, 1),
    },
)
ORDER = st.fixed_dictionaries(
    {},
    optional={
        "turn": TURNS,
        "stream": st.integers(0, 1),
        "process": st.integers(0, 1),
        "in_graph": st.booleans(),
        "programmatic": st.booleans(),
    },
)
OPTIONS = st.sampled_from([{}, {}, {"flush": True}, {"sample": True}, {"values": True}])


def cells(value):
    """Each place in nested lists and dictionaries, as its container and its key."""
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from cells(value[key])


def write_events(path, events):
    lines = "".join(f"{json.dumps(event)}\n" for event in events)
    save(path, {EVENTS: zstandard.compress(lines.encode())})


def run_events(path, events, **options):
    write_events(path, events)
    with refusal_or_result():
        result = check(smsim.load(path), **options)
        assert str(result) and json.dumps(result.to_dict(), allow_nan=False)
        assert result.elapsed_seconds >= 0


@given(st.sampled_from(LINES[4:-2]), st.sampled_from(LINES[-3:]), OPTIONS, st.data())
def test_events_with_odd_fields(path, first, second, options, data):
    events = json.loads(json.dumps([first, second]))
    numbers = [cell for cell in cells(events) if type(cell[0][cell[1]]) is int]
    edits = st.tuples(st.sampled_from(numbers), st.sampled_from(NUMBERS))
    for (container, key), new in data.draw(st.lists(edits, max_size=3)):
        container[key] = new
    if data.draw(st.booleans()):
        container, key = data.draw(st.sampled_from(list(cells(events))))
        container[key] = data.draw(st.sampled_from(OTHERS))
        if container[key] is ABSENT:
            del container[key]
    run_events(path, events, **options)


@FEWER
@given(st.lists(st.tuples(st.sampled_from(LINES[4:]), ORDER), max_size=4), OPTIONS)
def test_events_in_any_order_and_twice(path, events, options):
    """After two copies, so that most turns name events that there are."""
    run_events(path, [*LINES[:2], *(event | order for event, order in events)], **options)


def test_a_line_break_in_a_record_does_not_reach_the_message(path):
    write_events(path, [LINES[-1] | {"kind": "a\nb"}])
    with pytest.raises(smsim.InputError, match="Input tag 'a b'"):
        smsim.load(path)
