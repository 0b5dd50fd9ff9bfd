#!/usr/bin/perl
# Take PREFIX off the names of environment variables, then replace this process with a command.
# Usage: with_variables.pl PREFIX COMMAND [ARGUMENT...]
#
# The values are never arguments, which every user could see with ps. Until here they have the prefix, so that one such
# as PATH or LD_PRELOAD does not affect labctl's own programs.
use strict;

my ($prefix, @command) = @ARGV;
my %variables = map { substr($_, length $prefix) => delete $ENV{$_} } grep { index($_, $prefix) == 0 } keys %ENV;
@ENV{ keys %variables } = values %variables;
exec { $command[0] } @command or die "$command[0]: $!\n";
