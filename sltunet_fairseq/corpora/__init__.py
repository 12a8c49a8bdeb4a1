"""One importer for each kind of annotation file, and the checks and writing that they all end in."""
