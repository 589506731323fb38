"""What any program needs: errors, units, files, text, parallel work and serialization."""
