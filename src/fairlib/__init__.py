"""LLM agents with your own tools, on any model. The names in `__init__.pyi` load on first use."""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("tools")  # a star import must not replace a program's own `tools`
