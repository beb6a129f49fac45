"""What a person has said of images: example folders, label tables, and one rule for spelling."""
