"""`save` and `load`. They stand above everything that they store."""
