#!/usr/bin/perl
# Run a command as another user, in this same process. Arguments: USER COMMAND [ARGUMENT...]
#
# su and runuser would leave a parent process between labctl and the server, and old hosts have no setpriv.
use strict;

my $user = shift;
my ($uid, $gid) = (getpwnam $user)[2, 3];
$uid or die "there is no user $user\n";

$( = $gid;                  # the real group
$) = "$gid $gid";           # the effective group, and the only supplementary one
($<, $>) = ($uid, $uid);    # the real and effective user
$< == $uid && $> == $uid && $( == $gid or die "setuid: $!\n";

$ENV{HOME} = "/nonexistent";
exec { $ARGV[0] } @ARGV or die "$ARGV[0]: $!\n";
