"""One of the two processes of test_ranks.py."""

import sys
import warnings
from contextlib import nullcontext
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import normscope
from support import fashion, in_batches, seed_all, small_net, state_of, train

rank, folder = int(sys.argv[1]), Path(sys.argv[2])
torch.set_num_threads(1)
dist.init_process_group("gloo", init_method=(folder / "meeting").as_uri(), rank=rank, world_size=2)
batches = in_batches(fashion("train", 96), 8)[rank::2]
# Unequal shares, in unequal numbers of batches.
probe = in_batches(fashion("test", 40), 16)[rank::2]
calls = 0


def failing(model, batch):
    global calls
    calls += 1
    if rank == 1 and calls == 3:  # In its first exact pass, while the other rank waits at a layer.
        raise OSError("only here")
    return model(batch[0])


results = {}
for name, options in {
    "unwatched": None,
    "watched": {"every": 3, "forward": lambda model, batch: model(batch[0])},
    "paced": {},
    "failing": {"every": 3, "forward": failing},
}.items():
    seed_all()
    model = DistributedDataParallel(small_net())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with nullcontext() if options is None else normscope.watch(model, probe, folder / name, **options) as scope:
            found = train(model, batches, scope)
    warned = [str(warning.message) for warning in caught if "normscope" in str(warning.message)]
    results[name] = {"state": state_of(model), "readings": found, "warned": warned, "model": model.module}
torch.save(results, folder / f"{rank}.pt")
dist.destroy_process_group()
