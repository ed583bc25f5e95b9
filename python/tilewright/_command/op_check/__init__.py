"""`tilewright op check`."""
