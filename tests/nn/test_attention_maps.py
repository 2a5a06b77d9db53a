"""The vanilla transformer against torch's own layers, and the maps of both transformers."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from sklearn_icl import ICLTransformerClassifier


def fitted(architecture, prompts):
    sizes = {"width": 8, "depth": 2, "n_heads": 2, "max_steps": 5, "random_state": 0}
    return ICLTransformerClassifier(architecture=architecture, **sizes).fit(*prompts)


def torchs_layer(block):
    layer = nn.TransformerEncoderLayer(8, 2, 32, 0.0, "gelu", batch_first=True, norm_first=True)
    layer.self_attn.in_proj_weight = block.queries_keys_values.weight
    layer.self_attn.in_proj_bias = block.queries_keys_values.bias
    layer.self_attn.out_proj, layer.norm1 = block.output, block.attention_norm
    layer.norm2, layer.linear1, _, layer.linear2 = block.feed_forward
    return layer


@torch.no_grad()
def test_the_vanilla_transformer_is_torchs_causal_pre_norm_encoder(prompts):
    model, X = fitted("vanilla", prompts), prompts[0][:7]
    network, maps = model.module_, model.attention_maps(X)
    angles = np.arange(5, -1, -1)[:, None] / 10_000 ** (np.arange(4) / 4)
    positions = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(6, 8)
    states = network.embedding(network.scaler(torch.tensor(X).float().view(7, 6, 5)))
    states, mask = states + torch.tensor(positions).float(), torch.ones(6, 6).triu(1).bool()
    for index, layer in enumerate(map(torchs_layer, network.blocks)):
        normed = [layer.norm1(states)] * 3
        _, weights = layer.self_attn(*normed, attn_mask=mask, average_attn_weights=False)
        assert_allclose(maps[:, index], weights, atol=1e-5)
        states = layer(states, mask)
    expected = network.floor(network.readout(states[:, -1])).exp()
    assert_allclose(model.predict_proba(X), expected, atol=1e-5)


def test_the_papers_maps_are_scores_times_their_hardmax(prompts):
    model, Z = fitted("paper", prompts), prompts[0][0].reshape(6, 5).T
    block, maps = model.module_.blocks[0].requires_grad_(False), model.attention_maps(prompts[0])
    assert maps.shape == (200, 2, 2, 6, 6)
    for head, token in np.ndindex(2, 6):
        scores = (block.W_K[head].numpy() @ Z).T @ (block.W_Q[head].numpy() @ Z[:, token])
        assert_allclose(maps[0, 0, head, token], scores * (scores == scores.max()), atol=1e-5)


def test_a_network_without_maps_and_too_many_maps_are_refused(prompts):
    with pytest.raises(ValueError, match="'vanilla' or 'paper'"):
        fitted("standard", prompts).attention_maps(prompts[0])
    with pytest.raises(ValueError, match="limit"):
        fitted("vanilla", prompts).attention_maps(np.zeros((1000, 5 * 500)))
