#!/usr/bin/perl
# Set speculation controls with prctl, then replace this process with a command, which inherits them.
# Usage: prctl.pl SYSCALL_NUMBER CONTROL=VALUE[,CONTROL=VALUE...] COMMAND [ARGUMENT...]
# It is in Perl because hosts that have no Python still have Perl.

my $PR_SET_SPECULATION_CTRL = 53;
my ($prctl, $requests, @command) = @ARGV;

for my $request (split /,/, $requests) {
    my ($control, $value) = split /=/, $request;
    # syscall passes a string as a pointer, so adding 0 makes each a number.
    syscall($prctl + 0, $PR_SET_SPECULATION_CTRL, $control + 0, $value + 0, 0, 0) == 0
        or die "labctl: prctl $request: $!\n";
}
exec { $command[0] } @command or die "$command[0]: $!\n";
