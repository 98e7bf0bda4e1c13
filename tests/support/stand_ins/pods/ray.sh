#!/bin/sh
# Ray's own command, whose script names the folder that it was installed in.
exec /opt/ray/bin/python -m ray.scripts.scripts "$@"
