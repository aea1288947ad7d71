"""One module for each format. Each implements `danioflow.readers.registry.Reader`."""
