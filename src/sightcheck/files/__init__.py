"""Bytes in and out: tables in any layout, media, downloads and output folders."""
