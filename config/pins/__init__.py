"""Every chart, image and program version, a file to a subject. Renovate reads the hints above them."""
