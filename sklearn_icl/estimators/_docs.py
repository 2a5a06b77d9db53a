"""The parts of the two classifiers' docstrings that they share."""

OWN_ARCHITECTURE = """A network of your own is a ``torch.nn.Module`` class, or any callable that
        returns a module. It is called with the keywords ``n_features``, ``n_classes``,
        ``n_context``, ``width`` and ``depth``, and the module maps tokens (B, N + 1, p + K) to
        logits (B, K). A subclass of :class:`~sklearn_icl.nn.PromptNetwork` can do more."""

PARAMETERS = """parts : list of {"rules", "metric", "bank"}, or "auto", default="auto"
        The optional parts of a default network; ``[]`` is the plain network. "auto" tries them
        during the first steps, and keeps those that held-out prompts gain by. On episodes,
        "auto" and ``["metric"]`` give the metric alone.
    constraints : PaperConstraints, default=None
        Train inside the paper's constrained classes. Needs ``architecture="paper"``.
    n_context : int or "auto", default="auto"
        The context length N. "auto" infers it, and fits X without a prompt layout as plain
        rows, with a warning. 0 asks for plain rows.
    classes : array-like of shape (K,), default=None
        All labels, sorted, in case y lacks some. Slot k stands for the k-th.
    epsilon : float or "auto", default="auto"
        The floor: no probability is under ``epsilon / 2K``. "auto" is ``T ** -0.75 / K`` for the
        T prompts given to the fit.
    exchangeable : bool or "auto", default="auto"
        True treats examples as queries for the others: the default networks ignore the order, and
        vanilla ones and your own train on shuffled examples. Where the counts of the classes would
        give a left-out label away, as in balanced prompts, only the examples of the query's class
        take its place. False keeps the order, and the default networks then learn to predict each
        example from those before it. "auto" tests the prompts for order effects; if these leave a
        doubt, it tries both briefly and compares them on held-out true queries.
    symmetric_classes : bool or "auto", default="auto"
        True makes the default networks treat all classes alike, and trains vanilla ones and your
        own on shuffled classes. False lets a network also learn what each class means across
        tasks. "auto" tests the prompts for differences between classes.
    max_steps : int or "auto", default="auto"
        The most optimiser steps that a fit takes, all its parts and trials together. "auto" grows
        with the square root of T and follows the parts in use. Without a metric or bank, the
        default networks take up to half as many again while their held-out loss is still falling.
    batch_size : int or "auto", default="auto"
        Prompts in a step. "auto" is between 4 and 128, by the size of a prompt. If `max_steps` and
        `learning_rate` are "auto" too, a plain default network takes half as many steps of twice
        the size and rate.
    learning_rate : float or "auto", default="auto"
        AdamW's peak rate. "auto" depends on the network and its width.
    weight_decay : float or "auto", default="auto"
        AdamW's decay of the weight matrices. "auto" is 0.1, and 0.05 for the paper's transformer.
        Unless it is 0, the default networks also get an L1 penalty on their feature weights:
        1 / T, or 1 over the number of groups, and at most 0.001.
    validation_fraction : float or None, default=0.1
        The share of prompts (at most 10,000), or of groups, held out to stop early and choose the
        best weights. With None, every prompt is trained on, though a tenth join only once they
        have served to choose and weigh the parts. Of few prompts, 12 are held out, or 30% if that
        is less. Under 50 no part is tried, and under 4 none are held out.
    early_stopping : bool, default=True
        Whether the held-out loss decides when to stop and which weights to keep. With False,
        the fit takes all planned steps, through any plateau, and keeps the last. Otherwise a new
        default or vanilla network is also shrunk towards the class frequencies where that helps.
    warm_start : bool, default=False
        Whether `fit` and `fit_tasks` go on from the fitted weights, at any context length that the
        network can read. The feature scaling stays; the optimiser and `history_` start afresh.
        The same X has the same prompts held out, and without `constraints` the starting weights are
        kept unless an epoch beats them there. Searches, experiments and the table estimators fit
        clones, which have no weights to start from.
    device : str, default="cpu"
        The torch device that trains and predicts. A fitted model is kept on the CPU, and predicts
        there on a machine that lacks the device.
    skorch_callbacks : list, default=None
        skorch callbacks to add. The planned steps are cut into at most 20 epochs, and further
        steps add epochs. An ``LRScheduler`` replaces the built-in schedule, and an
        ``EarlyStopping`` the built-in stopping rule. They see every step of the fit.
    checkpoint : str or path-like, default=None
        A folder where `fit` and `fit_tasks` save their progress after every epoch. Repeating the
        call resumes it, to the same result; other data or parameters get a file of their own.
    verbose : int, default=0
        1 shows one progress bar, with the parts in use and the time left;
        2 prints skorch's table of epochs instead.
    random_state : int, Generator, RandomState or None, default=None
        With an int, fits on a CPU are repeatable, and global random state is left alone."""

ATTRIBUTES = """classes_ : ndarray of shape (K,)
        The labels, sorted.
    layout_ : PromptLayout
        The ``n_features``, ``n_classes`` and ``n_context`` of the prompts.
    epsilon_ : float
        The floor in use.
    exchangeable_, symmetric_classes_ : bool
        The symmetries in use. The paper architecture uses neither, whatever was asked.
    module_ : torch.nn.Module
        The trained network, on the CPU. Its outputs are log-probabilities in slot order. A
        plain module of your own is ``module_.network``.
    net_ : skorch.NeuralNetClassifier
        The skorch net around `module_`.
    history_ : skorch.history.History
        One dict an epoch, with ``train_loss`` and, if prompts were held out, ``valid_loss``.
        If there were trials of the order, their epochs come first, and ``network`` names each.
    fit_report_ : FitReport
        What the fit decided and trained. Print it.
    n_prompts_seen_ : int
        T, the prompts given so far, or drawn by :meth:`fit_tasks`. Copies in one call count once.
    n_features_in_ : int
        d, the width of X.
    feature_names_in_ : ndarray of shape (d,)
        The column names of X, if it had any."""
