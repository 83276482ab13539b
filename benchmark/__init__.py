"""Cross-corpus speech emotion recognition.

`__init__.pyi` lists the public names. Each is imported on first use, so the CLI starts quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
