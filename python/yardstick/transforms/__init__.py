"""Changes to a model, made from outside it, and shown to have taken effect before it trains."""
