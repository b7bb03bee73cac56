"""Sees through the modules that only wrap a model: those of torch.compile, data parallelism and checkpointing."""

from collections.abc import Iterator

from torch import nn
from torch.nn.parallel import DataParallel, DistributedDataParallel

PARALLEL = (DataParallel, DistributedDataParallel)


def wrapped(module: nn.Module) -> nn.Module | None:
    keys = ["module"] if isinstance(module, PARALLEL) else ["_orig_mod", "_checkpoint_wrapped_module"]
    return next((child for key, child in module.named_children() if key in keys), None)


def unwrapped(module: nn.Module) -> nn.Module:
    inner = wrapped(module)
    return module if inner is None else unwrapped(inner)


def named_modules(model: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    """Each module once, by the name that it would have with no wrappers."""
    seen: set[nn.Module] = set()

    def walk(name: str, module: nn.Module) -> Iterator[tuple[str, nn.Module]]:
        module = unwrapped(module)
        if module not in seen:
            seen.add(module)
            yield name, module
            for key, child in module.named_children():
                yield from walk(f"{name}.{key}" if name else key, child)

    return walk("", model)
