#!/usr/bin/env python3
"""Times a training step in normscope and in PyTorch, turn and turn about, and prints Markdown tables."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "reference"))
from network import Network
from train import DEFAULTS


@dataclass(frozen=True)
class Workload:
    keys: dict[str, Any] = field(default_factory=dict)
    channels: int = 1
    side: int = 28
    masks: bool = False

    def plus(self, **keys: Any) -> "Workload":
        return replace(self, keys=self.keys | keys)


SMALL = Workload()
MICRO = SMALL.plus(batch=2)
LARGE = Workload({"widths": [32, 64, 128], "blocks": 3, "stem_stride": 1, "probe_size": 32}, 3, 32)
MAIN = {"small": SMALL, "micro": MICRO, "large": LARGE}
NORMS = ["bn", "none", "ln", "in", "gn:4", "gn:4+ws", "sn", "bcn:4", "bcn-micro:4", "fixed", "ghost:4", "rms", "ibn"]
NORMS += ["gn:4/bn", "in~gn:4~ln~bn", "renorm", "ln-pixel", "rms-pixel"]
WIDE = {
    "batch 1": SMALL.plus(batch=1),
    "batch 320": SMALL.plus(batch=320),
    "40 blocks a stage": SMALL.plus(blocks=40),
    "widths 24, 40": SMALL.plus(widths=[24, 40]),
    "widths 8, 16": SMALL.plus(widths=[8, 16]),
    "resnet": SMALL.plus(net="resnet", blocks=2),
    "bottleneck": SMALL.plus(net="bottleneck", blocks=2),
    "ResNeXt, cardinality 8": SMALL.plus(net="bottleneck", widths=[32, 64], blocks=2, cardinality=8),
    "mlp 20 x 128, batch 512": SMALL.plus(net="mlp", widths=[128], blocks=20, batch=512),
    "mlp 4 x 256, gn": SMALL.plus(net="mlp", widths=[256], norm=["gn:4"]),
    "61 x 61 x 3 images": Workload({"batch": 12, "widths": [20, 48, 80], "blocks": 2}, 3, 61),
}
UNET = Workload({"net": "unet", "widths": [8, 16, 32], "blocks": 2, "stem_stride": 1, "probe_size": 64}, 1, 32, masks=True)
MASKS = {
    f"U-Net, batch {batch}, `{norm}`": UNET.plus(batch=batch, norm=[norm]) for batch in (1, 16) for norm in ("bn", "gn:4+ws")
}


def torch_ms(workload: Workload, layout: Any, args: argparse.Namespace) -> float:
    settings, device = DEFAULTS | workload.keys, "cuda" if args.suite == "gpu" else "cpu"
    shape = (workload.channels, workload.side, workload.side)
    classes, positions = (5, shape[1:]) if workload.masks else (10, ())
    net = Network(settings, shape, classes, workload.masks).to(device, memory_format=layout)
    optimizer = torch.optim.SGD(net.parameters(), 0.001, 0.9, weight_decay=1e-4, fused=True)
    images = torch.randn(settings["batch"], *shape).to(device, memory_format=layout)
    labels = torch.randint(classes, (settings["batch"], *positions), device=device)
    times: list[float] = []
    while len(times) < 8 or sum(times[3:]) < args.seconds:
        start = time.perf_counter()
        optimizer.zero_grad()
        F.cross_entropy(net(images), labels).backward()
        optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[3:])


def ours(workload: Workload, args: argparse.Namespace, *flags: str) -> Any:
    link = "&".join(f"{key}={value}" for key, value in workload.keys.items())
    command = [args.binary, link, f"--side={workload.side}", f"--channels={workload.channels}"]
    command += [f"--threads={args.threads}", f"--seconds={args.seconds}", *flags]
    command += ["--masks"] if workload.masks else []
    command += ["--backend=gpu"] if args.suite == "gpu" else []
    # PyTorch's threads spin for a while after their last work.
    time.sleep(0 if args.suite == "norms" else 0.25)
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def compare(workloads: dict[str, Workload], args: argparse.Namespace) -> None:
    print("\n| workload | normscope, ms | PyTorch, ms | ratio | probe, ms |\n|---|---|---|---|---|")
    layouts = (torch.contiguous_format, torch.channels_last)
    for name, workload in workloads.items():
        rounds = [
            (ours(workload, args), min(torch_ms(workload, layout, args) for layout in layouts))
            for _ in range(args.rounds)
        ]
        step, probe = (statistics.median(own[key] for own, _ in rounds) for key in ("step_ms", "probe_ms"))
        peer = statistics.median(peer for _, peer in rounds)
        print(f"| {name} | {step:.3g} | {peer:.3g} | {peer / step:.1f}x | {probe:.3g} |", flush=True)


def norms(args: argparse.Namespace) -> None:
    """Short turns, since the machine's speed drifts by more than the normalizers differ."""
    args.seconds = 0.06
    print("\n| fastest turn, over BN's | " + " | ".join(f"`{norm}`" for norm in NORMS) + " |")
    print("|---" * (len(NORMS) + 1) + "|")
    for name in ("small", "micro"):
        turns = [MAIN[name].plus(norm=[norm], probe_size=1) for _ in range(4 * args.rounds) for norm in NORMS]
        times = [ours(workload, args)["step_ms"] for workload in turns]
        best = [min(times[index :: len(NORMS)]) for index in range(len(NORMS))]
        print(f"| {name} | " + " | ".join(f"{each / best[0]:.2f}" for each in best) + " |")


def kernels(args: argparse.Namespace) -> None:
    args.threads = 1
    times = {name: ours(workload, args, "--kernels")["kernels"] for name, workload in MAIN.items()}
    print(f"\n| kernel, one thread: ms (times a copy) | {' | '.join(MAIN)} |\n|---|---|---|---|")
    for kernel in times["small"]:
        cells = (f"{run:.3f} ({run / copy:.1f})" for run, copy in (each[kernel] for each in times.values()))
        print(f"| {kernel} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the executable of benches/step.rs")
    parser.add_argument("suite", choices=["native", "norms", "wide", "unet", "kernels", "gpu"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    print(f"\n{ours(MICRO, args)['device']}; PyTorch {torch.__version__}; {args.threads} threads")
    if args.suite == "native":
        by_norm = {f"{name}, `{norm}`": MAIN[name].plus(norm=[norm]) for name in MAIN for norm in NORMS}
        compare({name: workload for name, workload in by_norm.items() if "micro, `ghost" not in name}, args)
    elif args.suite == "norms":
        norms(args)
    elif args.suite == "kernels":
        kernels(args)
    else:
        compare({"wide": WIDE, "unet": MASKS, "gpu": MAIN}[args.suite], args)


if __name__ == "__main__":
    main()
