"""Lets a model run in test mode, and then leaves no trace of that."""

import random
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain

import torch
from torch import Tensor, nn

from .wrappers import PARALLEL


def devices_of(model: nn.Module) -> list[torch.device]:
    """The first is where inputs go."""
    found = dict.fromkeys(tensor.device for tensor in chain(model.parameters(), model.buffers()))
    return list(found) or [torch.device("cpu")]


@contextmanager
def kept_random_state(devices: Iterable[torch.device]) -> Iterator[None]:
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        if numpy := sys.modules.get("numpy"):
            restore.callback(numpy.random.set_state, numpy.random.get_state())
        for device in devices:
            if device.type != "cpu":
                backend = torch.get_device_module(device)
                restore.callback(backend.set_rng_state, backend.get_rng_state(device), device)
        yield


@contextmanager
def inference(device: torch.device) -> Iterator[None]:
    """The settings that each thread has of its own."""
    # A weight that autocast cached here would have no gradient when training used it.
    with torch.no_grad(), torch.autocast(device.type, enabled=False, cache_enabled=False):
        with torch.cuda.device(device if device.type == "cuda" else -1):
            yield


def _restore(module: nn.Module, attributes: dict[str, object], training: bool) -> None:
    for added in vars(module).keys() - attributes.keys():
        del vars(module)[added]
    vars(module).update(attributes)
    module.training = training


@contextmanager
def sandbox(model: nn.Module) -> Iterator[None]:
    """Inside, the model is in test mode, uncompiled, and has copies of its buffers. It shares only its weights."""
    if any(nn.parameter.is_lazy(tensor) for tensor in chain(model.parameters(), model.buffers())):
        raise ValueError("the model has lazy layers that have not run yet")
    with ExitStack() as stack:
        stack.enter_context(kept_random_state(devices_of(model)))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "None of the inputs have requires_grad")  # From activation checkpointing.
        if "torch._dynamo" in sys.modules:  # Otherwise nothing is compiled, and importing it takes seconds.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        # The fused transformer never calls its normalizers.
        stack.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)

        copies: dict[Tensor | None, Tensor | None] = {None: None}
        copies.update((buffer, buffer.detach().clone()) for buffer in model.buffers())
        modules = list(model.modules())
        for module in modules:
            stack.callback(_restore, module, dict(vars(module)), module.training)
        for module in modules:
            # Not eval(), which some layers override to merge their weights.
            module.training = False
            if isinstance(module, torch.jit.ScriptModule):
                continue
            attributes = vars(module)
            attributes["_buffers"] = {name: copies[buffer] for name, buffer in module._buffers.items()}
            attributes["_parameters"] = dict(module._parameters)
            if isinstance(module, PARALLEL):  # Its own forward pass talks to the other ranks.
                attributes["forward"] = module.module
            if isinstance(module, (nn.Embedding, nn.EmbeddingBag)) and module.max_norm is not None:
                module.weight = nn.Parameter(module.weight.detach().clone())  # It clips its weights as it runs.
        yield
