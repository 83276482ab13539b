"""data2vec (Baevski et al., 2022): any hub id or folder of that family."""

from ._packed.encoder import PackedEncoder


class Data2Vec(PackedEncoder):
    version = 1
    model_types = ("data2vec-audio",)

    def __init__(
        self,
        checkpoint: str = "facebook/data2vec-audio-large",
        keep_layers: int | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__(checkpoint, keep_layers, revision)
