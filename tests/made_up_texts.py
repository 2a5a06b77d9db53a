"""Sentences on three topics, and two encoders for them that need no download."""

import string

import numpy as np
import torch
from sklearn.feature_extraction.text import HashingVectorizer

TOPICS = {
    "animal": ["cat", "dog", "horse", "sheep", "mouse"],
    "fruit": ["apple", "pear", "plum", "grape", "lemon"],
    "tool": ["hammer", "saw", "drill", "spade", "wrench"],
}
FILLERS = ["the", "a", "my", "old", "new", "small", "big", "is", "was", "here", "there", "and"]
DESCRIPTIONS = {label: " ".join(words) for label, words in TOPICS.items()}
MOST_TOKENS = 24


def sentences(n, seed):
    """The labels take turns."""
    rng, labels = np.random.default_rng(seed), np.resize(list(TOPICS), n)
    words = ([*rng.choice(TOPICS[label], 3), *rng.choice(FILLERS, 3)] for label in labels)
    return [" ".join(rng.permutation(each)) for each in words], labels


def word_counts(texts):
    return HashingVectorizer(n_features=256).transform(texts).toarray()


def save_tiny_model(folder, seed=0, **settings):
    """Its weights are random, so it knows only which words two texts share."""
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", ":", ".", *FILLERS]
    words += [word for each in TOPICS.values() for word in each]
    words += [start + x for start in ("", "##") for x in string.ascii_lowercase[1:]]
    sizes = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(words), intermediate_size=128, **sizes)
    config.max_position_embeddings = MOST_TOKENS
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        BertModel(config).save_pretrained(folder)
    BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(folder)
    SentenceTransformer(str(folder), device="cpu", **settings).save(
        str(folder), create_model_card=False
    )
    return str(folder)
