"""What commands do with the server's own code and files, whether or not a server runs."""
