"""The threads that run kernels, and how many there are."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from minicolumn.native.cores import core_count
from minicolumn.native.threads import Threads


@pytest.mark.parametrize("brief", [False, True])
def test_all_threads_take_part_and_have_returned_at_the_end(brief):
    barrier, done = threading.Barrier(3), []

    def work():
        time.sleep(0.01 * barrier.wait(30))
        done.append(threading.get_ident())

    Threads(3).together(work, pytest.fail, brief=brief)
    assert len(set(done)) == 3 and (threading.get_ident() in done) == brief


def test_brief_work_does_not_wait_for_a_busy_pool():
    threads, free, calls = Threads(2), threading.Event(), []
    busy = [threads.submit(free.wait, 30) for _ in range(2)]
    threads.together(lambda: calls.append(1), pytest.fail, brief=True)
    free.set()
    assert all(future.result() for future in busy) and list(threads.map(abs, [-1, -2, -3])) == [1, 2, 3]
    assert calls == [1]


@pytest.mark.parametrize("kind", [KeyboardInterrupt, ZeroDivisionError])
def test_a_failure_stops_the_other_calls_and_waits_for_them(kind):
    barrier, stopped, done = threading.Barrier(3), threading.Event(), []

    def work():
        if barrier.wait(30) == 0:
            time.sleep(0.02)
            signal.pthread_kill(
                threading.main_thread().ident, signal.SIGINT
            ) if kind is KeyboardInterrupt else 1 / 0
        done.append(stopped.wait(30))

    with pytest.raises(kind):
        Threads(3).together(work, stopped.set, brief=False)
    assert done == [True] * (3 if kind is KeyboardInterrupt else 2)


def test_work_is_taken_after_the_main_thread_has_ended():
    program = """
import atexit, threading
from minicolumn.native.threads import Threads
def work():
    Threads(2).together(int, int, brief=False)
    print(sum(Threads(2).map(abs, range(5))))
atexit.register(work)
threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("10\n10\n", "")


def test_a_thread_that_outlives_the_main_one_can_ingest(tmp_path):
    (tmp_path / "t.csv").write_text("x,kind\n1,a\n3,b\n")
    program = """
import threading, minicolumn
index = minicolumn.connect(":memory:", threads=2).create_vectors(label="kind")
def work():
    threading.main_thread().join()
    index.ingest("t.csv")
    print(*index.classify([[3.0]]).labels)
threading.Thread(target=work).start()
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("b\n", "")


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "9900000 100000"}, 16),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        ("0::/seen/from/the/host", {"cpu.max": "1000 100000"}, 1),
        (
            "4:cpu,cpuacct:/a\n0::/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "4", "cpu,cpuacct/cpu.cfs_period_us": "1"},
            4,
        ),
        ("4:cpu:/a", {"cpu/a/cpu.cfs_quota_us": "-1", "cpu/a/cpu.cfs_period_us": "100000"}, 16),
        (None, {}, 16),
    ],
)
def test_threads_follow_the_cpu_quota(tmp_path, monkeypatch, groups, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (tree | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert core_count(tmp_path) == cores
