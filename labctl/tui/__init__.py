"""The Textual app. Imports point down: app, screens, actions, dialogs, widgets, panels, state."""
