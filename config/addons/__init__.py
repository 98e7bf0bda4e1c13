"""The settings of each add-on."""
