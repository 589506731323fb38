"""Latent-variable models of wide tables, such as spectra."""
