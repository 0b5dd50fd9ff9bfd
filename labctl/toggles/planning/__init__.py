"""Planning the changes that profiles need on a host. It does no I/O, so it also works on a copied tree."""
