# The IngressClass that answers Let's Encrypt's challenges, on port 80 of each certified name.
ingressClass: traefik
server: https://acme-v02.api.letsencrypt.org/directory
