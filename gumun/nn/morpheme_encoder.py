"""An eojeol's vector composed from its morphemes, as in Choi and Lee (2018) and Hong et al. (2018).

A morpheme's vector joins its embedding, its tag's embedding and a convolution over its syllables. An eojeol's vector is
a convolution or a BiLSTM over its morphemes. The papers do not specify the pooling after a convolution; here it is the
maximum, followed by tanh.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pack_padded_sequence

from gumun.features.morpheme_features import MAX_MORPHEMES, MorphemeVocabularies
from gumun.features.vocabulary import PADDING_ID
from gumun.model_store.config import WordEncoderSettings
from gumun.nn.layers import apply_dropout, apply_id_dropout


class _ConvolutionalPooler(nn.Module):
    """A convolution of width 3 over many short sequences, which skips their padding."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        self.window = nn.Linear(3 * input_size, output_size)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        """Pool `values`, one for each true element of `mask` `[sequence_count, max_length]`, by sequence."""
        sequence_ids = mask.nonzero()[:, 0]
        continues_sequence = (sequence_ids[1:] == sequence_ids[:-1])[:, None]
        previous_values = pad(values[:-1] * continues_sequence, (0, 0, 1, 0))[: len(values)]
        next_values = pad(values[1:] * continues_sequence, (0, 0, 0, 1))[: len(values)]
        outputs = self.window(torch.cat([previous_values, values, next_values], 1))
        pooled = outputs.new_zeros(len(mask), outputs.shape[1])
        indices = sequence_ids[:, None].expand_as(outputs)
        return pooled.scatter_reduce(0, indices, outputs, "amax", include_self=False).tanh()


class _RecurrentPooler(nn.Module):
    """The final states of a BiLSTM, with the interface of `_ConvolutionalPooler`."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        self.output_size = output_size
        self.lstm = nn.LSTM(input_size, (output_size + 1) // 2, batch_first=True, bidirectional=True)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        padded = values.new_zeros(*mask.shape, values.shape[1]).index_put((mask,), values)
        packed = pack_padded_sequence(padded, mask.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        _, (final_states, _) = self.lstm(packed)
        return final_states.transpose(0, 1).flatten(1)[:, : self.output_size]


class MorphemeEncoder(nn.Module):
    def __init__(self, vocabularies: MorphemeVocabularies, output_size: int, settings: WordEncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        sizes = {"morpheme": settings.morpheme_size, "tag": settings.tag_size, "syllable": settings.syllable_size}
        # The name `tables` selects the embeddings' learning rate, and float16 storage.
        self.tables = nn.ModuleDict({unit: nn.Embedding(vocabularies[unit].size, sizes[unit]) for unit in sizes})
        for weight in self.tables.parameters():
            nn.init.normal_(weight, std=0.3)
        self.syllable_encoder = _ConvolutionalPooler(settings.syllable_size, settings.syllable_cnn_size)
        pooler_class = _RecurrentPooler if settings.morphemes == "lstm" else _ConvolutionalPooler
        morpheme_size = settings.morpheme_size + settings.tag_size + settings.syllable_cnn_size
        self.word_encoder = pooler_class(morpheme_size, output_size)

    def forward(self, feature_ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Map `[max_length, batch_size, MORPHEME_FEATURE_COUNT]` to `[max_length, batch_size, output_size]`."""
        padded_morphemes = feature_ids.flatten(0, 1).unflatten(1, (MAX_MORPHEMES, -1))
        is_morpheme = padded_morphemes[..., 0] != PADDING_ID
        morphemes = padded_morphemes[is_morpheme]
        morpheme_ids = apply_id_dropout(morphemes[:, 0], self.settings.feature_dropout, self.training)
        tag_ids = morphemes[:, 1]
        syllable_ids = morphemes[:, 2:]
        is_syllable = syllable_ids != PADDING_ID
        syllable_vectors = self.syllable_encoder(self.tables["syllable"](syllable_ids[is_syllable]), is_syllable)
        vectors = torch.cat([self.tables["morpheme"](morpheme_ids), self.tables["tag"](tag_ids), syllable_vectors], 1)
        words = self.word_encoder(apply_dropout(vectors, self.settings.input_dropout, self.training), is_morpheme)
        return words.unflatten(0, feature_ids.shape[:2])
