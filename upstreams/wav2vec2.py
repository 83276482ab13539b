"""wav2vec 2.0 (Baevski et al., 2020): any hub id or folder of that family."""

from ._packed.encoder import PackedEncoder


class Wav2Vec2(PackedEncoder):
    version = 1
    model_types = ("wav2vec2",)

    def __init__(
        self,
        checkpoint: str = "facebook/wav2vec2-large-robust",
        keep_layers: int | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__(checkpoint, keep_layers, revision)

    def prepare_finetuning(self, keep_layers: int | None) -> None:
        """The paper fine-tunes this family's lowest 12 layers."""
        depth = len(self.model.encoder.layers)
        super().prepare_finetuning(min(12, depth) if keep_layers is None else keep_layers)
