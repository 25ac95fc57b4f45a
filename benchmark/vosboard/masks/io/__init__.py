"""Directories, zips and the file formats that hold masks."""
