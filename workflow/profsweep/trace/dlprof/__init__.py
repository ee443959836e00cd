"""DLProf's own files."""
