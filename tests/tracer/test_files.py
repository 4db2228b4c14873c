"""Every saved file keeps its permissions and its links, and a killed writer's draft does not stay."""

import os
import signal
import stat
import subprocess
import sys
import threading

import numpy as np
import pytest

import tracer
from blocks import Ry, Z, vqe

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


def write(path, data=b"new"):
    with tracer.saving(path) as file:
        file.write(data)


def save_bundle(path):
    tracer.Bundle().save(path)


def save_checkpoint(path):
    vqe(Z, lambda x: Ry(x[0]), np.array([0.3]), checkpoint=path, maxiter=2 if path.exists() else 1, progress=False)


@pytest.mark.parametrize("save", [write, save_bundle, save_checkpoint])
def test_saving_keeps_the_mode_and_writes_through_a_link(save, tmp_path):
    (tmp_path / "store").mkdir()
    real, link = tmp_path / "store" / "real", tmp_path / "link"
    link.symlink_to("store/real")
    save(link)  # the link leads nowhere yet
    real.chmod(0o640)
    os.utime(real, (0, 0))
    save(link)
    assert link.is_symlink() and real.stat().st_mtime > 0 and stat.S_IMODE(real.stat().st_mode) == 0o640
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["link", "real", "store"]


def test_a_new_file_gets_the_usual_mode_and_a_private_one_has_a_private_draft(tmp_path):
    (usual := tmp_path / "usual").touch()
    write(path := tmp_path / ("é" * 120))
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    with tracer.saving(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600


def test_an_error_leaves_the_old_file_and_no_draft(tmp_path):
    write(path := tmp_path / "file", b"old")
    with pytest.raises(KeyboardInterrupt), tracer.saving(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


def test_a_draft_stays_while_its_writer_lives_and_goes_after_a_kill(tmp_path):
    path, unrelated = tmp_path / "run[1].npz", tmp_path / "run[1].npz.notes.partial"
    unrelated.touch()
    program = "import runpy, sys\nwith runpy.run_path(sys.argv[1])['saving'](sys.argv[2]): input('\\n')"
    command = [sys.executable, "-c", program, tracer.files.__file__, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write(path)
        assert len(list(tmp_path.iterdir())) == 3
        writer.kill()
        assert writer.wait() == -signal.SIGKILL
    write(path)
    assert set(tmp_path.iterdir()) == {path, unrelated}


def test_writers_at_once_each_leave_a_whole_file(tmp_path):
    path, finished = tmp_path / "file", []

    def keep_writing(data):
        for _ in range(25):
            write(path, data)
        finished.append(data)

    threads = [threading.Thread(target=keep_writing, args=(bytes([n]) * 10_000,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(finished) == 4 and path.read_bytes() in finished and list(tmp_path.iterdir()) == [path]


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(path)
        assert reader.read() == b"new" and path.is_fifo()
