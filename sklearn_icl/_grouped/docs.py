"""The parameters that the table estimators and their splitters have in common."""

from .._core.docstrings import documented

of_tables = documented("""
group : str, int or list of them
    The name or position of the column of group ids, or of several that together make an id.
    7, 7.0 and "7" are the same id.
order : str or int, default=None
    A column of numbers or dates. A row then sees only strictly earlier rows of its group,
    however far back the last of them is. The column's value and calendar inform the prediction.
crossed : str, int or list of them, default=None
    Further columns of ids, such as an item or a day, whose values recur across groups. Each value
    has an effect of its own, which :meth:`with_context` updates. A missing id has none.
key : str or int, default=None
    A column that names the rows. It is no feature, and queries need not have it. A row that is
    given again replaces its earlier self. Within one call, keys must be present and distinct.
n_context : int or "auto", default="auto"
    With "auto", every known row counts, and more rows give more confidence. With a number,
    every row is still used, but together they weigh no more than that many, except in
    the forecast that an order adds. Networks other than the default ones
    read prompts of a fixed length, for which "auto" is 8.
n_members : int or "auto", default="auto"
    Networks to average, each with other groups held out. "auto" is 2 up to 160,000 rows, and 1
    beyond. More of them, and more steps, gain a little accuracy for their time.
n_jobs : int, default=None
    How many members are fitted at once, through joblib; -1 means one for each core.
verbose : bool, default=False
    Whether to show a progress bar over the members.
random_state : int, Generator, RandomState or None, default=None
    With an int, fits are repeatable, whatever the order of the table's rows and columns.
X : data frame, dict of columns or 2-d array
    The queries, with the columns of :meth:`fit` in any order. They do not see each other.
n_rows : int, default=3
    The most known rows to name for a query.
""")
