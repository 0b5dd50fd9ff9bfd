#!/usr/bin/perl
# Print a TCP port that is free on all addresses of this machine.
use strict;
use Socket;

socket(my $socket, PF_INET, SOCK_STREAM, 0) or die "socket: $!\n";
bind($socket, sockaddr_in(0, INADDR_ANY)) or die "bind: $!\n";
my ($port) = sockaddr_in(getsockname $socket);
print $port;
