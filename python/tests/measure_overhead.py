"""Measures the share of time that `watch` takes by default, for docs/python.md. It is not run as a test."""

import sys
import tempfile
import time

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset
from torchvision.models import resnet18

import normscope

seconds = float(sys.argv[1])
data = TensorDataset(torch.randn(512, 3, 64, 64), torch.randint(10, (512,)))
model, loader = resnet18(num_classes=10), DataLoader(data, 32, shuffle=True)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
training, probes, others = 0.0, [], []

began = time.perf_counter()
with tempfile.TemporaryDirectory() as folder, normscope.watch(model, loader, folder) as scope:
    while training < seconds:
        start = time.perf_counter()
        images, labels = next(iter(loader))
        loss = F.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        trained = time.perf_counter()
        training += trained - start
        (probes if scope.step(loss=loss) else others).append(time.perf_counter() - trained)
watching = time.perf_counter() - began - training

print(f"{scope.steps} steps in {training:.0f} s; watching took {watching / training:.1%} of that")
print(f"{len(probes)} probes before the closing one, with a median of {sorted(probes)[len(probes) // 2]:.2f} s")
print(f"a step without a probe: a median of {sorted(others)[len(others) // 2] * 1e6:.0f} microseconds")
