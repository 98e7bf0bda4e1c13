"""What the `eks` target and EC2 hosts share. Only a stack on AWS imports the modules here."""
