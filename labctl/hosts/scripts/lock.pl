#!/usr/bin/perl
# Hold the machine's lock, or ask who holds it.
#
#   hold HOLDER SUFFIX  Print "held" and keep the lock until killed, or print "busy" and the name of its holder.
#   ask                 Print the name of the holder, or nothing if the lock is free.
#
# The lock is an abstract Unix socket: all users see it, it needs no file, and it goes away with its process.
# Other releases of labctl use the same name and protocol, so neither may change.
# Only tests set LABCTL_TEST_LOCK, to make several hosts of one machine.
use strict;
use Socket;

my ($action, $holder, $suffix) = @ARGV;
$SIG{PIPE} = "IGNORE";
$| = 1;

my $name = ($ENV{LABCTL_TEST_LOCK} // "") . ($suffix // "");
my $address = pack_sockaddr_un("\0labctl:" . substr($name, -90));
socket(my $lock, AF_UNIX, SOCK_STREAM, 0) or die "socket: $!\n";

sub current_holder {
    alarm 5;
    return connect($lock, $address) ? scalar <$lock> : "";
}

if ($action eq "ask") {
    print current_holder();
    exit;
}
unless (bind $lock, $address) {
    print "busy " . current_holder() . "\n";
    exit;
}
listen $lock, 8;
print "held\n";
while (1) {
    accept(my $caller, $lock) or next;
    print $caller $holder;
    close $caller;
}
