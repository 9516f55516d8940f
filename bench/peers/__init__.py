"""What Tidings is compared with. The scripts here run in an environment of their own."""
