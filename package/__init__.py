"""gpuyard. Its public API is in `gpuyard.components`."""


def __getattr__(name: str) -> str:
    """`__version__`, read on use: every process of a run imports this, and the metadata is slow to load."""
    if name != "__version__":
        raise AttributeError(name)
    from importlib.metadata import version

    return version(__name__)
