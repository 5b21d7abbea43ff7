"""A bounded sample of cases, with their ids and context, from which incidents are explained."""
