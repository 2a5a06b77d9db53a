"""From texts to vectors. `encoder` is the way in, and imports the others when a text is met."""
