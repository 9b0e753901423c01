import pickle
import sys

import pytest

import beamsmith
from beamsmith.cli import main
from beamsmith.core.errors import InputError
from beamsmith.core.files import check_writable, reading, write_text
from beamsmith.core.guard import guarding_inputs


def read(path, **options):
    with reading(path, "a text", **options) as file:
        return file.read_text()


def test_an_input_is_never_replaced_whichever_is_named_first(tmp_path):
    write_text(source := tmp_path / "in.txt", "measured")
    (link := tmp_path / "link.txt").symlink_to(source)
    with guarding_inputs():
        read(source)
        with pytest.raises(InputError, match="is also an input"):
            write_text(link, "lost")
    with guarding_inputs():
        check_writable(link)
        with pytest.raises(InputError, match="is also an input"):
            read(source)
    assert read(source) == "measured"


def test_a_command_may_rewrite_its_own_files_and_a_later_one_any(tmp_path):
    write_text(state := tmp_path / "state.txt", "1")
    with guarding_inputs():
        check_writable(state)
        write_text(state, read(state, own=True) + "2")
        write_text(state, read(state) + "3")
    write_text(state, read(state) + "4")
    assert read(state) == "1234"


def test_public_functions_are_guarded(tmp_path):
    write_text(order := tmp_path / "order.json", "[1, 0]")
    with pytest.raises(InputError, match="is also an input"):
        beamsmith.make_probes("1x2", device=beamsmith.DeviceOptions(element_order=str(order)), output=order)
    assert pickle.loads(pickle.dumps(beamsmith.make_probes)) is beamsmith.make_probes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--element-order order.json -o order.json", "is also an input"),
        ("-o new/", "names a folder"),
        ("--output=new/", "names a folder"),
    ],
)
def test_commands_are_guarded(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("logging.Logger.addHandler", lambda *_: None)
    monkeypatch.setattr("logging.Logger.setLevel", lambda *_: None)
    monkeypatch.setattr(sys, "argv", f"beamsmith probes --array 1x2 {options}".split())
    write_text("order.json", "[1, 0]")
    with pytest.raises(SystemExit, match=message):
        main()
    assert [(file.name, read(file)) for file in tmp_path.iterdir()] == [("order.json", "[1, 0]")]
