import itertools
import os
import resource
import signal
import sys

import pytest

from pineugode.models.disk import settle, write_together

OLD = {"a": b"old a", "b": b"old b", "c": b"old c"}
NEW = {"a": b"new a", "b": b"new b" * 1000, "c": b"new c"}

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def shown(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def exit_code_of_writing(folder, files, prepare):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        prepare()
        write_together(folder, files)
    except BaseException as error:
        os._exit(getattr(error, "errno", 1))
    os._exit(0)


def kill_at(moment):
    """Python raises an audit event before each call that opens, renames or removes a file."""
    events = itertools.count()
    sys.addaudithook(lambda *_: next(events) == moment and signal.raise_signal(signal.SIGKILL))


@pytest.mark.parametrize("names", ["b", "abc"])
def test_a_kill_at_any_moment_leaves_the_old_files_or_the_new(tmp_path, names):
    old, new = ({name: files[name] for name in names} for files in (OLD, NEW))
    were_new = []
    for moment in itertools.count():
        write_together(tmp_path, old)
        assert {path.name for path in tmp_path.iterdir()} == set(names)
        code = exit_code_of_writing(tmp_path, new, lambda moment=moment: kill_at(moment))
        settle(tmp_path)
        assert shown(tmp_path) in (old, new)
        if code == 0:
            break
        assert code == -signal.SIGKILL
        were_new.append(shown(tmp_path) == new)
    assert were_new == sorted(were_new)
    assert set(were_new) == {False, True}


@pytest.mark.parametrize("names", ["b", "abc"])
def test_a_full_disk_keeps_the_old_files_and_no_draft(tmp_path, names):
    def shrink():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    write_together(tmp_path, OLD)
    assert exit_code_of_writing(tmp_path, {name: NEW[name] for name in names}, shrink) > 1
    assert shown(tmp_path) == OLD
    assert len(list(tmp_path.iterdir())) == len(OLD)


def test_a_folder_in_the_way_changes_nothing(tmp_path):
    (tmp_path / "c").mkdir()
    with pytest.raises(IsADirectoryError, match="is a folder"):
        write_together(tmp_path, NEW)
    assert [path.name for path in tmp_path.iterdir()] == ["c"]


def test_settling_follows_no_link(tmp_path):
    write_together(tmp_path / "mine", OLD)
    (tmp_path / ".pineugode-written").symlink_to(tmp_path / "mine")
    settle(tmp_path)
    assert shown(tmp_path / "mine") == OLD
