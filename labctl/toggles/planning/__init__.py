"""Pure planning: from a host's facts and a profile to the changes that it needs."""
