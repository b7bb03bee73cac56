"""The record outlasts its job, and the job outlasts any failure of `watch`."""

import subprocess
from types import SimpleNamespace

import pytest
import torch

import normscope
from normscope import pacing
from normscope import scope as scope_module
from normscope.recorder import RECORD, Recorder
from support import command, fashion, in_batches, script, small_net, train

BATCHES = in_batches(fashion("train", 80), 8)
PROBE = fashion("test", 16)


def end_of(folder):
    with Recorder(folder) as recorder:
        return recorder.step, recorder.images


def test_a_killed_job_leaves_its_last_probe_and_a_resumed_one_appends(tmp_path):
    with script("endless_job.py", tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        try:
            job.stdin.write("\n\n")
            job.stdin.flush()
            assert [int(job.stdout.readline()) for _ in range(3)] == [5, 10, 15]
        finally:
            job.kill()
    before = (tmp_path / RECORD).read_bytes()
    assert end_of(tmp_path) == (15, 120)
    model = small_net()
    with normscope.watch(model, PROBE, tmp_path, every=5) as scope:
        train(model, BATCHES, scope)
    assert end_of(tmp_path) == (25, 200)
    assert (tmp_path / RECORD).read_bytes().startswith(before)


def test_a_torn_probe_is_dropped_and_an_older_checkpoint_supersedes(tmp_path):
    model = small_net()
    with normscope.watch(model, PROBE, tmp_path, every=2) as scope:
        train(model, BATCHES, scope)
    (tmp_path / RECORD).write_bytes((tmp_path / RECORD).read_bytes()[:-20])
    assert end_of(tmp_path) == (8, 64)
    with normscope.watch(model, PROBE, tmp_path, every=2, start_step=3) as scope:
        train(model, BATCHES[:1], scope)
    assert end_of(tmp_path) == (4, 32)


def test_plot_draws_a_record(tmp_path):
    model = small_net()
    with normscope.watch(model, PROBE, tmp_path / "a", every=5) as scope:
        train(model, BATCHES, scope)
    command(
        "plot", tmp_path / "a", "--out", tmp_path / "figures", "--show", "esm,statdiff,proximity", "--format", "svg"
    )
    figures = list((tmp_path / "figures").glob("*.svg"))
    assert len(figures) == 3
    assert all("<polyline" in figure.read_text() and "step 10" in figure.read_text() for figure in figures)


def test_readings_are_flat_floats_even_when_training_has_diverged(tmp_path):
    model = small_net()
    torch.nn.init.constant_(model[4].weight, torch.nan)
    with normscope.watch(model, PROBE, tmp_path, every=1) as scope:
        [readings] = train(model, BATCHES[:1], scope)
    assert all(type(name) is str and type(value) is float for name, value in readings.items())
    assert readings["esm_relative/8"] != readings["esm_relative/8"]
    assert end_of(tmp_path) == (1, 8)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("probe", "does not run on `probe`"),
        ("empty", "gave no batches"),
        ("out", "not watching"),
        ("command", "NORMSCOPE"),
    ],
)
def test_a_failure_warns_and_the_training_goes_on(tmp_path, monkeypatch, fault, message):
    probe = {"probe": torch.zeros(2, 7), "empty": iter([])}.get(fault, PROBE)
    if fault == "out":
        (tmp_path / "a").write_text("a file, not a folder")
    if fault == "command":
        monkeypatch.setenv("NORMSCOPE", str(tmp_path / "missing"))
    model = small_net()
    with pytest.warns(RuntimeWarning, match=message) as caught:
        with normscope.watch(model, probe, tmp_path / "a", every=1) as scope:
            assert train(model, BATCHES, scope) == [{}] * 10
    assert len(caught) <= 2
    assert all(module.training and not module._forward_pre_hooks for module in model.modules())


def test_the_recorder_is_started_again_if_it_dies(tmp_path):
    model = small_net()
    with normscope.watch(model, PROBE, tmp_path, every=1) as scope:
        train(model, BATCHES[:2], scope)
        scope._recorder._process.kill()
        scope._recorder._process.wait()
        assert all(train(model, BATCHES[:2], scope))
    assert end_of(tmp_path) == (4, 32)


def test_the_trainings_own_error_passes_through(tmp_path):
    with pytest.raises(KeyError), normscope.watch(small_net(), PROBE, tmp_path):
        raise KeyError


@pytest.mark.parametrize("options", [{"every": 0}, {"every": 1.5}, {"start_step": -1}, {"forward": 3}])
def test_a_wrong_argument_is_refused_at_once(tmp_path, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        normscope.watch(small_net(), PROBE, tmp_path, **options)


@pytest.mark.parametrize("first_step_seconds", [0.1, 30])
def test_the_default_pace_spends_under_a_twentieth(tmp_path, monkeypatch, first_step_seconds):
    """On a clock of its own, where a step takes 0.1 s and a probe 1 s."""
    clock = SimpleNamespace(now=0.0, probes=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(pacing, "time", clock)

    def measure(*arguments, real=scope_module.measure):
        clock.now, clock.probes = clock.now + 1, clock.probes + 1
        return real(*arguments)

    monkeypatch.setattr(scope_module, "measure", measure)
    with normscope.watch(small_net(), PROBE, tmp_path, batch_size=8) as scope:
        for step in range(3000):
            clock.now += 0.1 if step else first_step_seconds
            scope.step(loss=1.0)
    assert 0.035 < clock.probes / (clock.now - clock.probes) <= 0.05
    assert end_of(tmp_path) == (3000, 24000)


def test_layers_that_run_at_some_probes_only(tmp_path):
    class Detector(torch.nn.Module):
        found = 0

        def __init__(self):
            super().__init__()
            self.body, self.masks, self.extra = (torch.nn.BatchNorm2d(1) for _ in range(3))

        def forward(self, x):
            x = self.masks(self.body(x)[: self.found])
            return x if self.found else self.extra(PROBE[0])

    model = Detector()
    with normscope.watch(model, PROBE[0], tmp_path, every=1) as scope:
        first = scope.step()
        model.found = 3
        second = scope.step()
    measured = [[name for name in ("body", "masks", "extra") if r[f"esm_mu/{name}"] >= 0] for r in (first, second)]
    assert measured == [["body", "extra"], ["body", "masks"]]
    assert end_of(tmp_path)[0] == 2


def test_a_scope_that_was_left_open_gives_way_to_the_next(tmp_path):
    scopes = []
    for _ in range(2):
        scopes.append(normscope.watch(small_net(), PROBE, tmp_path, every=1))
        assert scopes[-1].step()
    scopes[-1].close()
    assert scopes[0].step() == {}
    assert end_of(tmp_path)[0] == 2


def test_each_probe_carries_the_losses_since_the_one_before(tmp_path, monkeypatch):
    sent = []

    def probe(recorder, header, rows, real=Recorder.probe):
        sent.append(header["losses"])
        return real(recorder, header, rows)

    monkeypatch.setattr(Recorder, "probe", probe)
    with normscope.watch(small_net(), PROBE, tmp_path, every=2, batch_size=4) as scope:
        for loss in (0.5, torch.tensor(0.25), None, torch.tensor(torch.inf)):
            scope.step(loss=loss)
        scope.probe()
    assert sent == [[[1, 4, 0.5], [2, 8, 0.25]], [[4, 16, None]], [[4, 16, None]]]
