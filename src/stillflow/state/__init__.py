"""Variables, their initialisers and scopes, and what needs them."""
