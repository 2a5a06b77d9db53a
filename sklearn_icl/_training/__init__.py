"""The training loop: a network, its batches and a criterion go in; a record comes out.

The loop never looks inside a batch. Only its maker and the criterion know what one holds.
"""
