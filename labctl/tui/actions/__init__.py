"""What the user can have done, each from its questions to its outcome. A LabError ends one with a dialog."""
