"""Other programs that use what onncc gives them: a browser, an editor and a validator."""
