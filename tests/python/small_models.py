"""Small random versions of published models, each with a maker of its inputs."""

import torch
import transformers
from torch import nn

LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT = {**LAYERS, "intermediate_size": 48, "vocab_size": 99, "pad_token_id": 0}
SEQUENCE_TO_SEQUENCE = {
    "d_model": 32,
    "vocab_size": 99,
    "pad_token_id": 0,
    **{f"{side}_layers": 1 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 4 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 48 for side in ("encoder", "decoder")},
}


def text(batch=2, length=11):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:, -3:] = 0
    return {"input_ids": torch.randint(3, 99, (batch, length)), "attention_mask": mask}


def image(batch=2):
    return {"pixel_values": torch.randn(batch, 3, 32, 32)}


def speech():
    return {"input_features": torch.randn(1, 80, 40), "decoder_input_ids": text(1)["input_ids"]}


def model(kind, **settings):
    def make():
        model_class = getattr(transformers, kind)
        return model_class(model_class.config_class(**settings)).eval()

    return make


def encoder_layer():
    return nn.TransformerEncoderLayer(32, 4, 48, batch_first=True).eval()


def padded_sequences():
    return {"src": torch.randn(2, 11, 32), "src_key_padding_mask": text()["attention_mask"] == 0}


MODELS = {
    "bert": (model("BertModel", **TEXT), text),
    "llama": (model("LlamaForCausalLM", **TEXT, num_key_value_heads=2), text),
    "resnet": (model("ResNetModel", embedding_size=8, hidden_sizes=[16, 32], depths=[1, 2]), image),
    "dinov2": (model("Dinov2Model", **LAYERS, image_size=48, patch_size=8), image),
    "whisper": (model("WhisperModel", **SEQUENCE_TO_SEQUENCE, max_source_positions=20), speech),
    "bart": (model("BartForConditionalGeneration", **SEQUENCE_TO_SEQUENCE), text),
    "mpnet": (model("MPNetModel", **TEXT), text),
    "swin": (
        model("SwinModel", patch_size=4, embed_dim=8, depths=[2], num_heads=[2], window_size=4),
        image,
    ),
    "encoder_layer": (encoder_layer, padded_sequences),
}
