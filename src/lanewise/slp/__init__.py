"""The SLP vectorizer: like scalar operations become the lanes of one vector operation."""
