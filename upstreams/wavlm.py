"""WavLM (Chen et al., 2022): any hub id or folder of that family."""

from ._packed.encoder import PackedEncoder


class WavLM(PackedEncoder):
    version = 1
    model_types = ("wavlm",)

    def __init__(
        self,
        checkpoint: str = "microsoft/wavlm-large",
        keep_layers: int | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__(checkpoint, keep_layers, revision)
