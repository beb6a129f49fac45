"""Results among the user's own files: folders of links, and XMP sidecars."""
