"""What tests share. Stand-ins are named as such."""
