"""Read a table, encode its columns and keep its labelled rows."""
