"""Files in and out.

`sources` opens any file of cells, whatever its format. `tables` reads links or items from that, and
`matrices` a binary matrix. Where a file could mean two things, they fail and name an option.
"""
