"""How an incident is told: as a document, in sentences, and with the figures around it."""
