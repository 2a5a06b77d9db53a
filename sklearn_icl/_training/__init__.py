"""The training loop: a network, a source of batches and a criterion go in; a record comes out.

The loop never looks inside a batch. Only the source and the criterion know what one holds.
"""
