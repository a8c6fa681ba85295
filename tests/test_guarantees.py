"""Every search can be stopped with true bounds, and repeats on any number of threads or after a fork."""

import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from classes import make_random_class

import teachdim as td
from teachdim.io.serialization import to_document
from teachdim.solvers.hitting_set import teaching_set_solver
from teachdim.solvers.hitting_set.settings import HittingSetSettings

WIDE, SMALL, TINY = make_random_class(300, 36), make_random_class(40, 12, 0.4), make_random_class(14, 6)
SEARCHES = {
    "teaching sets": partial(td.teaching_sets, WIDE),
    "with costs": partial(td.teaching_sets, SMALL, margin=2, costs={"x1": 3, "x2": 0.5}, alternatives=2),
    "cp-sat": partial(
        td.teaching_set, td.load([[0] * 80, *make_random_class(150, 80, 0.04).labels.codes.tolist()]), "h1"
    ),
    "td": partial(td.teaching_dimension, WIDE),
    "rtd": partial(td.recursive_teaching_dimension, WIDE),
    "vcd": partial(td.vc_dimension, WIDE),
    "nctd": partial(td.non_clashing_teaching_dimension, SMALL),
    "littlestone": partial(td.littlestone_dimension, make_random_class(150, 20, 0.2)),
    "dims": partial(td.dims, SMALL),
    "panel": partial(td.panel, make_random_class(40, 40)),
    "max examples": partial(td.teach_all, TINY, max_examples=2),
    "max columns": partial(td.panel, SMALL, max_columns=4),
    "bayes": partial(td.teach_all, TINY, learner="bayes", confidence=0.6),
    "group": partial(td.teach_all, TINY, learner=["hamming", "order"], start=["h2", "h3"]),
    "key": partial(td.key, make_random_class(60, 24, 0.25)),
    "hamming": partial(td.teach_all, make_random_class(120, 20), learner="hamming"),
    "worst": partial(td.teach_all, SMALL, learner="max-min", protocol="queries", teacher="worst"),
    "random": partial(td.teach_all, TINY, learner="hamming", protocol="queries", teacher="random"),
    "design": partial(td.design, TINY, family="local", protocol="queries"),
    "design for the worst": partial(td.design, SMALL, protocol="queries", teacher="worst"),
}


def list_answers(result):
    return list(result.values()) if isinstance(result, td.Answers) else [result]


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_cut_short_gives_true_bounds(name):
    search = SEARCHES[name]
    search()  # compiles
    started = time.perf_counter()
    exact = [answer.value for answer in list_answers(search())]
    seconds, rng = time.perf_counter() - started, random.Random(0)
    for fraction in [0, *(rng.random() ** 2 for _ in range(6))]:
        result = search(time_limit=fraction * seconds)
        for answer, value in zip(list_answers(result), exact, strict=True):
            assert answer.lower <= value <= (value if answer.upper is None else answer.upper)
        td.verify(result)


@pytest.mark.parametrize("name", SEARCHES)
def test_threads_change_neither_answer_nor_witness(name, monkeypatch):
    settings = HittingSetSettings(full_work_limit=30_000)  # so that hard targets are split among the threads
    monkeypatch.setattr(teaching_set_solver, "DEFAULT_SETTINGS", settings)
    assert to_document(SEARCHES[name](threads=1)) == to_document(SEARCHES[name](threads=3))


def values(_=None):
    return [answer.value for answer in td.dims(SMALL).values()]


def test_several_threads_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(values, range(4))) == [values()] * 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_after_a_fork():
    before = values()
    with td.Budget(time_limit=600), multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(values).get(120) == before


def test_budget_limits_threads_started_inside_it():
    def compute_status(_):
        return td.vc_dimension(WIDE).status

    with ThreadPoolExecutor(1) as earlier_pool, ThreadPoolExecutor(1) as inner_pool:
        earlier_pool.submit(int).result()  # starts its thread
        with td.Budget(time_limit=0):
            assert inner_pool.submit(compute_status, None).result() == "bounded"
            assert earlier_pool.submit(compute_status, None).result() == "exact"
        assert inner_pool.submit(compute_status, None).result() == "exact"


@pytest.mark.parametrize("value", ["2", -1, float("nan"), True, [1]])
@pytest.mark.parametrize("parameter", ["time_limit", "threads", "memory_limit"])
def test_budget_rejects_invalid_limits(parameter, value):
    with pytest.raises(td.InputError, match=parameter):
        td.Budget(**{parameter: value})


def test_ctrl_c_in_python_returns_bounds():
    hard = td.load("random:rows=3000,columns=300")
    td.vc_dimension(SMALL)
    with td.Budget() as budget:
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        answer = td.vc_dimension(hard)
    assert budget.interrupted and answer.status == "bounded"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("command", ["teach", "dims", "panel", "key"])
def test_ctrl_c_on_the_command_line_prints_bounds(command):
    arguments = [sys.executable, "-m", "teachdim", command, "random:rows=3000,columns=300,density=0.2"]
    subprocess.run([*arguments, "--time-limit", "0.3"], capture_output=True, check=True)  # compiles
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        running.stderr.readline()  # the table has been read
        time.sleep(0.5)
        running.send_signal(signal.SIGINT)
        output, errors = running.communicate()
    assert running.returncode == 130, errors
    assert "Stopped by Ctrl-C" in errors and (" to " in output or "at least" in output)


def test_a_memory_limit_gives_bounds():
    # Reading sees no memory in use, so that only the search exceeds the limit.
    code = "from teachdim.cli import app, running; running.measure_memory = lambda: 0; app.main()"
    arguments = ["dims", "random:rows=500,columns=300", "--only", "vcd", "--memory-limit", "1MB"]
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    )
    assert " to " in done.stdout and "Stopped by --memory-limit. Here is what was proved" in done.stderr


def test_a_hard_dimension_does_not_starve_an_easy_one():
    answers = td.dims(td.load("random:rows=4000,columns=200"), ["td", "vcd"], time_limit=2)
    assert answers["td"].status == "bounded" and answers["vcd"].lower > 1


@pytest.mark.parametrize("name", SEARCHES)
def test_a_result_can_be_sent_to_another_process(name):
    result = SEARCHES[name]()
    assert to_document(pickle.loads(pickle.dumps(result))) == to_document(result)


def test_a_solver_loads_any_source():
    assert td.teaching_set("mammals", "zebra").value == td.vc_dimension(TINY.to_frame()).value == 2


def test_a_reserve_takes_at_most_half_the_time():
    with td.Budget(1000) as budget:
        budget.reserve_time(100)
        assert 800 < budget.remaining_seconds <= 900
        budget.reserve_time(10**6)
        assert 400 < budget.remaining_seconds <= 450
