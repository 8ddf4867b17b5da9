"""Converts files to the records of `pgmind.import`.

`registry` selects a module of `formats`, which reads a `Source` into rows. `spool` gives each row its key
and buffers it on disk, and the client sends the spool in chunks. SQL decides what each record means.
"""
