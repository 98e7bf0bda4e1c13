"""What crosses to a site with no internet: filling a mirror, and finding what one lacks."""
