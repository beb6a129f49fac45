"""Writing among a user's files without losing, hiding or exposing any of them."""
