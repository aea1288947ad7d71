"""The invariance harness: the same animals, recorded with and without an artefact."""
