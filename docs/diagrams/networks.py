"""Draw the manual's figures of the networks and of a fit, from top to bottom."""

from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.patches import FancyBboxPatch

WIDTH, MARGIN, GAP, LINE = 7.2, 0.5, 0.26, 0.19  # in inches
COLOURS = {"data": "#f1f1f1", "layer": "#fdebd0", "attention": "#d3e5f7"}


def data(text):
    return [("data", text)]


def layer(*texts):
    return [("layer", text) for text in texts]


def attention(text):
    return [("attention", text)]


PROMPT = data("N labelled examples and a query")
TOKENS = data("N + 1 tokens, each with p features and K label slots")
FLAT = data("the prompt as one vector of (p + K)(N + 1) numbers")
COLUMNS = layer("columns: the p features, and the answers to any learned rules")
BANK = layer("add the votes of the metric and the bank, if the fit kept them")
RESULT = data("K probabilities")
FLOOR, CLAMP = (
    layer("the floor"),
    layer("the floor: clamp the logits to [log eps, log 2], then softmax"),
)

# Each is a list of rows, and a tuple of rows repeats `depth` times.
NETWORKS = {
    "standard_transformer": [
        PROMPT,
        COLUMNS,
        attention("attention across rules:\nwhich rule explains\nthe labels?")
        + layer(
            "evidence of the features:\nwhich of them tell\nthe classes apart?",
            "a regression on\nthe features that do",
        ),
        data("the query's state, one for each class"),
        (
            attention("attention across features, steered by the state"),
            attention("attention across examples, by nearness in those features"),
            layer("a gated feed-forward layer, in which the classes are compared"),
        ),
        layer("one logit for each class"),
        BANK,
        FLOOR,
        RESULT,
    ],
    "standard_mlp": [
        PROMPT,
        COLUMNS,
        layer(
            "the nearest examples,\nsorted by distance",
            "the 8 best features,\nsorted by evidence",
            "the 8 best rules,\nsorted by evidence",
        ),
        data("one vector for each class, which also holds the query"),
        (layer("a fully connected layer, with the same weights for every class"),),
        layer("one logit for each class"),
        BANK,
        FLOOR,
        RESULT,
    ],
    "bank": [
        PROMPT,
        layer("an encoder describes each example, and in a sequence also its past"),
        layer(
            "partitions:\nguesses at which\nexamples go together",
            "regions:\nguesses at where\na class lies",
            "hypotheses:\nguesses at the\nwhole rule",
        ),
        attention("weigh each guess by how well it explains the context's labels"),
        data("one vote for each kind of guess"),
        layer("add the votes to the network's logits, in shares set on held-out prompts"),
    ],
    "fit": [
        data("X and y, or a task family"),
        layer("1. prepare: find the layout, and hold some prompts out"),
        data("TrainingData"),
        layer("2. inspect: does the order matter, do classes differ, are these episodes?"),
        data("Inspection"),
        layer("3. train the network with its parts, and disable those that do not help"),
        data("PromptFit, with all its parts"),
        layer("4. combine: keep what helped, and complete the report"),
        data("PromptFit"),
    ],
    "vanilla_transformer": [
        TOKENS,
        layer("standardise, embed, and add each token's position"),
        (
            attention("softmax attention to the token itself and to earlier ones"),
            layer("a feed-forward layer"),
        ),
        layer("K logits from the query's token, and the floor"),
        RESULT,
    ],
    "interleaved_transformer": [
        data("2N + 1 tokens: features, label, features, label, ..., the query's features"),
        layer("standardise, embed, and add each token's position"),
        (
            attention("softmax attention to the token itself and to earlier ones"),
            layer("a feed-forward layer"),
        ),
        layer("K logits from each token of features, and the floor"),
        RESULT,
    ],
    "vanilla_mlp": [
        FLAT,
        layer("standardise"),
        (layer("a fully connected layer with ReLU"),),
        layer("K logits, and the floor"),
        RESULT,
    ],
    "paper_transformer": [
        TOKENS,
        (
            attention("hardmax attention: each head reads the one token that scores best"),
            layer("a ReLU feed-forward layer without biases"),
        ),
        layer("project the query's token to K numbers"),
        layer("a small ReLU network, which gives K logits"),
        CLAMP,
        RESULT,
    ],
    "paper_mlp": [
        FLAT,
        (layer("multiply by a matrix, subtract a shift, and apply ReLU"),),
        layer("multiply by a matrix, which gives K logits"),
        CLAMP,
        RESULT,
    ],
    "tables": [
        data("the known rows of the query's group"),
        layer("for each row: what the pooled model expected, and what happened"),
        layer("sums over\nall the rows")
        + attention("sums over rows\nlike the query")
        + layer("with an order,\nsums that decay", "with an order,\nthe forecast"),
        data("the evidence on how this group differs from the others"),
        layer("the pooled model's logits + a linear model's + a network's correction"),
        FLOOR,
        RESULT,
    ],
}


def box(ax, left, top, width, height, **style):
    ax.add_patch(
        FancyBboxPatch((left, top), width, height, "round,pad=0,rounding_size=0.07", **style)
    )


def centres(row):
    return [MARGIN + (WIDTH - 2 * MARGIN) * (i + 0.5) / len(row) for i in range(len(row))]


def draw_row(ax, row, top, above):
    """Draw a row under the one `above`, which is (row, its bottom); return the same of this."""
    height = 0.16 + LINE * max(text.count("\n") + 1 for _, text in row)
    width = (WIDTH - 2 * MARGIN) / len(row) - 0.1
    for x, (kind, text) in zip(centres(row), row, strict=True):
        box(ax, x - width / 2, top, width, height, fc=COLOURS[kind], ec="#666666", zorder=3)
        ax.text(x, top + height / 2, text, ha="center", va="center", zorder=4)
    if above is not None:
        arrow = {"arrowstyle": "-|>", "color": "#444444", "shrinkA": 0, "shrinkB": 0}
        for x in centres(max(row, above[0], key=len)):
            ax.annotate("", (x, top), (x, above[1]), arrowprops=arrow)
    return row, top + height


def draw(parts):
    figure = plt.figure()
    ax, top, above = figure.add_axes((0, 0, 1, 1)), 0.15, None
    for part in parts:
        repeats = isinstance(part, tuple)
        start = top
        top += 0.12 * repeats
        for row in part if repeats else [part]:
            above = draw_row(ax, row, top, above)
            top = above[1] + GAP
        if repeats:
            size = (WIDTH - 2 * MARGIN + 0.12, above[1] + 0.12 - start)
            for shift in (0.06, 0):
                box(ax, MARGIN - 0.06 + shift, start + shift, *size, fc="white", ec="#999999")
            ax.text(0.3, start + size[1] / 2, "repeats", rotation=90, ha="center", va="center")
            top += 0.14
    bottom = above[1] + 0.15
    ax.set(xlim=(0, WIDTH), ylim=(bottom, 0))
    ax.set_axis_off()
    figure.set_size_inches(WIDTH, bottom)
    return figure


for name, parts in NETWORKS.items():
    draw(parts).savefig(Path(__file__).with_name(f"{name}.png"), dpi=100)
