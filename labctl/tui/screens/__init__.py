"""The full screens. Each gets the app's state, and asks the app for anything else by a message."""
