"""Checkpoints, and workers in other processes."""

import os
import shutil
import socket
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import sleep

import pytest

import teachdim as td
from teachdim.analysis.class_search.shards import HuntPlan

HUNT = {"condition": "td > rtd", "instances": 3, "all": True, "census": ["vcd"], "witnesses": 0}


def summarize_result(found):
    return found.classes, found.census, found.searched, found.complete


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_resumed_hunt_searches_no_shard_twice(tmp_path, monkeypatch):
    expected = summarize_result(td.hunt(**HUNT))
    searched = []
    search = HuntPlan.search_shard

    def search_and_stop_once(plan, index):
        if index == 4 and not outer.expired:
            while len(list(tmp_path.glob("shard-*"))) < 4:
                sleep(0.01)
            outer.cancel()
        outcome = search(plan, index)
        searched.append(index)
        return outcome

    monkeypatch.setattr(HuntPlan, "search_shard", search_and_stop_once)
    with td.Budget(threads=1) as outer:
        assert not td.hunt(**HUNT, checkpoint=tmp_path).complete
    assert summarize_result(td.hunt(**HUNT, checkpoint=tmp_path)) == expected
    assert sorted(searched) == list(range(8))


@pytest.mark.parametrize(
    ("directory", "hunt"), [("census", HUNT), ("smallest", {"condition": "rtd > vcd", "instances": 5})]
)
def test_format_1_checkpoint_resumes(tmp_path, directory, hunt):
    checkpoint = shutil.copytree(Path(__file__).parent / "checkpoints" / directory, tmp_path / "kept")
    before = read_directory(checkpoint)
    assert summarize_result(td.hunt(**hunt, checkpoint=checkpoint)) == summarize_result(td.hunt(**hunt))
    assert before.items() < read_directory(checkpoint).items()


@pytest.mark.parametrize(
    "change", [{"condition": "td >= rtd"}, {"instances": 4}, {"all": False}, {"census": []}]
)
def test_foreign_checkpoint_is_rejected_unmodified(tmp_path, change):
    td.hunt(**HUNT, checkpoint=tmp_path)
    before = read_directory(tmp_path)
    with pytest.raises(td.InputError, match=f"another hunt, whose '{next(iter(change))}'"):
        td.hunt(**HUNT | change, checkpoint=tmp_path)
    assert read_directory(tmp_path) == before


@pytest.mark.parametrize(
    ("text", "message"), [("{", "Delete it"), ("[]", "Delete it"), ('{"format": 2}', "later")]
)
def test_unreadable_shard_is_named(tmp_path, text, message):
    (tmp_path / "shard-00000.json").write_text(text)
    with pytest.raises(td.InputError, match=message):
        td.hunt(**HUNT, checkpoint=tmp_path)


def test_process_pool_result_and_failure():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert summarize_result(td.hunt(**HUNT, executor=pool)) == summarize_result(td.hunt(**HUNT))
        pool.submit(os._exit, 1).exception()
        with pytest.raises(td.InputError, match="workers were lost"):
            td.hunt(**HUNT, executor=pool)


def test_unreachable_scheduler_creates_no_checkpoint(tmp_path):
    pytest.importorskip("distributed")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(td.InputError, match="Cannot reach"):
            td.hunt(**HUNT, scheduler=address, checkpoint=tmp_path / "kept")
    assert not (tmp_path / "kept").exists()


def test_killed_dask_worker_loses_no_result(tmp_path):
    distributed = pytest.importorskip("distributed")
    hunt = {"instances": 5, "census": ["vcd", "rtd"], "witnesses": 0}
    expected = summarize_result(td.hunt(**hunt))
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        ThreadPoolExecutor(1) as background,
    ):
        running = background.submit(td.hunt, **hunt, scheduler=cluster.scheduler_address, checkpoint=tmp_path)
        busy = []
        while not (busy and any(tmp_path.glob("shard-*"))):
            assert not running.done()
            sleep(0.01)
            busy = [
                worker
                for worker in cluster.workers.values()
                if cluster.scheduler.workers[worker.worker_address].processing
            ]
        os.kill(busy[0].pid, 9)
        assert summarize_result(running.result()) == expected
