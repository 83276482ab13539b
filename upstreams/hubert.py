"""HuBERT (Hsu et al., 2021): any hub id or folder of that family."""

from ._packed.encoder import PackedEncoder


class Hubert(PackedEncoder):
    version = 1
    model_types = ("hubert",)

    def __init__(
        self,
        checkpoint: str = "facebook/hubert-large-ll60k",
        keep_layers: int | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__(checkpoint, keep_layers, revision)
