"""Differentially methylated regions: stretches of CpGs that go with the trait together."""
