"""What to translate, and how the model is asked."""
