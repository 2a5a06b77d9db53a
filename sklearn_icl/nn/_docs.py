"""The parameters that the package's networks have in common."""

from .._core.docstrings import documented

_PARAMETERS = """
n_features : int
    p, the number of features of an example.
n_classes : int
    K, the number of classes.
n_context : int
    N, the number of labelled examples in the training prompts.
epsilon : float
    The floor.
width, depth : int
    Hidden units and hidden layers.
positions : bool, default=False
    Treat the examples as a sequence. A target then reads only earlier examples, each with its
    distance and the labels just before it. Otherwise their order is ignored.
class_identity : bool, default=False
    Add parameters of each class's own. Without them, relabelling the classes of a prompt permutes
    its probabilities.
rules : bool, default=True
    Add the answers to learned rules as further columns. A classifier sets this and the next two
    from its ``parts``.
metric : {"none", "added"}, default="none"
    Whether a learned metric adds its logits to the columns'.
bank : bool, default=False
    Add the logits of a bank of learned hypotheses.
generator : torch.Generator, default=None
    The source of the initial weights.
"""
network = documented(
    _PARAMETERS, "PromptNetwork : The base class, and the way to a network of your own.", "liu"
)
