"""The REST API, the kiosk screen and the operator's console."""
