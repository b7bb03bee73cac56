"""`watch` on an exported model.py gives the built-in trainer's numbers."""

import runpy

import pytest
from safetensors.torch import load_file

import normscope
from support import command, fashion, in_batches, readings_of, rows_of

PROBE = 96
NORMS = (
    "bn,ln,in,gn:2+ws,sn,sn-micro,bcn:2,bcn-micro:2,fixed,ghost:2,rms,ibn,none,ln-pixel,rms-pixel,renorm,"
    "gn:2/bn,none/in,in~gn:2~ln~bn,bn"
)


def exported(folder, keys):
    """The trained network, and the trainer's last metrics under the names that `watch` gives them."""
    command("run", f"#steps=30&lr=0.01&batch=16&probe_size={PROBE}&{keys}", "--out", folder, "--backend", "cpu")
    net = runpy.run_path(str(folder / "run/model.py"))["Net"]()
    net.load_state_dict(load_file(folder / "run/weights.safetensors"))
    metrics = {
        row["metric"] + (f"/layers.{int(row['layer']) - 1}.norm" if row["layer"] else ""): float(row["value"])
        for row in rows_of(folder / "metrics.csv")
        if row["step"] == "30" and row["metric"] not in ("grad_norm", "train_loss", "test_accuracy_batch", "lr")
    }
    return net, metrics


def assert_matches(readings, metrics):
    assert metrics.keys() <= readings.keys()
    for name, value in metrics.items():
        assert readings[name] == pytest.approx(value, rel=1e-3, abs=1e-4), name


@pytest.mark.parametrize("pieces", ["one batch", "joined", "side by side"])
def test_every_normalizer_gives_the_trainers_metrics(tmp_path, device, pieces):
    net, metrics = exported(tmp_path, f"widths=8,12&blocks=10&sigma_mu=0.5&sigma_sigma=0.3&norm={NORMS}")
    assert len(metrics) > 250
    data = fashion("test", PROBE)
    forward = (lambda model, batch: model(batch[0])) if pieces == "side by side" else None
    probe = data if pieces == "one batch" else in_batches(data, 40)
    readings = readings_of(net.to(device), probe, tmp_path / "record", forward=forward)
    assert_matches(readings, metrics)
    assert {name for name in readings if "/" in name} <= metrics.keys()


def test_a_resnet_differs_only_in_firing_before_a_sum(tmp_path):
    net, metrics = exported(tmp_path, "net=resnet&widths=8,16&blocks=1&norm=bn")
    readings = readings_of(net, fashion("test", PROBE), tmp_path / "record")
    summed = [name for name in metrics if name.startswith(("proximity", "dead")) and name.split(".")[1] in "24"]
    assert_matches(readings, {name: value for name, value in metrics.items() if name not in summed})
    assert "esm_relative/shortcuts.0.norm" in readings


def test_diagnose_gives_the_trainers_three_accuracies(tmp_path):
    net, metrics = exported(tmp_path, "widths=8,16&blocks=2&norm=bn&stat_momentum=0.02")
    [by_batch] = [
        row
        for row in rows_of(tmp_path / "metrics.csv")
        if (row["step"], row["metric"]) == ("30", "test_accuracy_batch")
    ]
    report = normscope.diagnose(net, in_batches(fashion("train", 64), 16), in_batches(fashion("test", PROBE), 40))
    expected = [metrics["test_accuracy"], float(by_batch["value"]), metrics["test_accuracy_exact"]]
    assert [report.running, report.batch, report.exact] == pytest.approx(expected, abs=1e-6)
    assert report.running != report.exact
