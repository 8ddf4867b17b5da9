"""One module for each file format. Each implements `registry.Importer`."""
