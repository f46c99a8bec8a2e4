import os
import signal
import stat
from pathlib import Path

import pytest

from upsi_bench.testbed.programs import find_program
from upsi_devices.pipe import JsonPipe, PipeError, RefusalError, await_answers
from upsi_devices.scratch import RemoteScratch


@pytest.fixture
def keeper(tmp_path):
    keeper = RemoteScratch("the keeper", [str(find_program("upsi-party"))], str(tmp_path))
    yield keeper
    keeper.close()


def test_a_file_is_copied_once_exactly_and_privately(keeper, tmp_path):
    original = tmp_path / "items"
    original.write_bytes("zoë\r\n\0".encode() * 500_000)
    copy = Path(keeper.put(original))
    assert copy.read_bytes() == original.read_bytes()
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert (keeper.put(original), keeper.names()) == (str(copy), [copy.name])
    keeper.close()
    assert list(tmp_path.iterdir()) == [original]


def test_a_name_outside_the_folder_is_refused(keeper, tmp_path):
    (tmp_path / "other").touch()
    with pytest.raises(RefusalError, match="not a plain file name"):
        keeper.remove("../other")
    assert (tmp_path / "other").exists()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_keeper_that_is_told_to_stop_removes_its_folder(tmp_path, ending):
    with JsonPipe("the keeper", [str(find_program("upsi-party"))]) as pipe:
        folder = Path(pipe.ask({"role": "keeper", "parent": str(tmp_path)})["folder"])
        assert folder.is_dir()
        os.kill(pipe.pid, ending)
        with pytest.raises(PipeError, match="exited with code 0"):
            await_answers([pipe])
    assert not folder.exists()
