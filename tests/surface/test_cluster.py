"""Both analyses on a real dask cluster: two worker processes on loopback."""

import os
import signal
import socket
import time
import uuid
from functools import partial

import dask
import joblib
import pytest
from distributed import Client, LocalCluster, get_task_stream

import netewas as ne
from netewas.cli import command
from netewas.runtime import cluster as on_dask
from netewas.runtime.parallel import run_tasks


@pytest.fixture(scope="module")
def cluster():
    settings = {
        # By default, dask gives up on a killed worker whose restart takes over 15 seconds.
        "distributed.deploy.lost-worker-timeout": "10m",
        # Look for spare copies of the data often, so that short tasks meet what long ones would.
        "distributed.scheduler.active-memory-manager.interval": "10ms",
    }
    with (
        dask.config.set(settings),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=50,
            scheduler_kwargs={"dashboard": False},
        ) as running,
    ):
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected, joblib.parallel_config(backend="dask"):
        connected.wait_for_workers(2, timeout=120)
        yield connected


@pytest.fixture(scope="module", params=["genes", "paths"])
def analysis(request, demo):
    """A function that runs an analysis, and what it gives on this process's threads."""
    tables = {"annotation": demo.annotation, "expression": demo.expression[:60]}
    study = ne.Study(demo.methylation[:600], demo.samples, status="status", case=1, **tables)
    run = {
        "genes": partial(ne.rank_genes, study, demo.network, pathways=demo.pathways),
        "paths": partial(ne.find_paths, study, demo.network, n_permutations=1),
    }[request.param]
    return partial(run, n_subsamples=6), run(n_subsamples=6)


def test_the_result_equals_the_local_one(analysis, client):
    run, local = analysis
    with get_task_stream(client) as stream:
        assert run() == local
    assert len(stream.data) > 4


@pytest.mark.parametrize(
    "trait", [{"trait": "age"}, {"status": "status", "case": 1, "time": "age"}]
)
def test_numbers_and_survival_run_on_workers(demo, client, trait):
    tables = {"annotation": demo.annotation, "expression": demo.expression[:60]}
    study = ne.Study(demo.methylation[:600], demo.samples, **trait, **tables)
    for run in (ne.rank_genes, partial(ne.find_paths, n_permutations=1)):
        with joblib.parallel_config(backend="threading"):
            local = run(study, n_subsamples=4)
        with get_task_stream(client) as stream:
            assert run(study, n_subsamples=4) == local
        assert stream.data


@pytest.mark.parametrize("slow_seconds", [0.01, 1.5])
def test_the_data_goes_to_each_worker_once(client, tmp_path, slow_seconds):
    """Also if one worker is slow, so that the other waits and then takes over one of its tasks."""
    slow = min(client.run(os.getpid).values())

    class Data:
        def __init__(self):
            self.copy = "original"

        def __setstate__(self, _):
            self.copy = uuid.uuid4()

    def which(data, _):
        (tmp_path / str(os.getpid())).touch()
        # Leave some tasks for the other worker, however late it starts.
        time.sleep(0.01 if len(list(tmp_path.iterdir())) == 2 else 1)
        time.sleep(slow_seconds if os.getpid() == slow else 0)
        return os.getpid(), data.copy

    seen = set(run_tasks(which, Data(), range(40), n_jobs=None, description=""))
    assert len(seen) == len({pid for pid, _ in seen}) == 2


def test_an_error_on_a_worker_reaches_the_caller(client):
    with pytest.raises(ZeroDivisionError):
        list(run_tasks(divmod, 1, [1, 0, 2], n_jobs=None, description=""))


@pytest.mark.usefixtures("no_figures")
def test_the_command_takes_a_scheduler(cluster, client, tmp_path):
    with joblib.parallel_config(backend="threading"), get_task_stream(client) as stream:
        for name, more in {"here": [], "there": ["--scheduler", cluster.scheduler_address]}.items():
            line = ["demo", "--subsamples", "2", "--out", str(tmp_path / name), *more]
            command.main(line, standalone_mode=False)
    assert stream.data
    for kind in ("genes", "paths"):
        assert ne.load(tmp_path / "there" / kind) == ne.load(tmp_path / "here" / kind)


def test_a_scheduler_that_does_not_answer_is_bad_input(monkeypatch):
    monkeypatch.setattr(on_dask, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ne.InputError, match="No dask scheduler"), on_dask.connected(address):
            pass


def test_the_result_survives_the_loss_of_a_worker(analysis, client, tmp_path, monkeypatch):
    run, local = analysis
    marker = tmp_path / "lost"

    # The first worker to start a task dies, perhaps with the only copy of the data.
    def run_or_die(function, shared, task):
        try:
            marker.mkdir()
        except FileExistsError:
            return function.content(shared.content, task.content)
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    before = set(client.run(os.getpid).values())
    monkeypatch.setattr(on_dask, "_run", run_or_die)
    assert run() == local
    assert len(before - set(client.run(os.getpid).values())) == 1
