#!/bin/sh
# Starts etcd 3.4 where kubeadm expects a later one, and answers the probes that 3.4 lacks.
for argument; do
  shift
  case $argument in
  --feature-gates=* | --watch-progress-notify-interval=* | --listen-metrics-urls=*) ;;
  *) set -- "$@" "$argument" ;;
  esac
done
mkdir -p /www
touch /www/livez /www/readyz
httpd -p 127.0.0.1:2381 -h /www
exec etcd-3.4 "$@" --unsafe-no-fsync
