"""What the `eks` target and EC2 hosts share: the account, instance types, the network and prices."""
