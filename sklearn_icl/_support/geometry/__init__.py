"""How alike rows are. Nothing here sees a label, so several targets can share a `Geometry`."""
