"""Reproducible text-to-speech evaluation, the Hugging Face way.

`__init__.pyi` lists the public names. They resolve on first use, so importing this loads neither torch nor `evaluate`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
