#!/usr/bin/perl
# Install seccomp filters that allow every system call, but first multiply a number many times.
# Usage: syscall_delay.pl PRCTL,SECCOMP,GETPPID,CLOCK_GETTIME MULTIPLICATIONS [COMMAND [ARGUMENT...]]
# The first argument has the numbers of those system calls. With a command, replace this process with it.
# Without one, print the nanoseconds that the filters add to a system call.
use strict;

my ($numbers, $multiplications, @command) = @ARGV;
# syscall passes a string as a pointer, so adding 0 makes each a number.
my ($prctl, $seccomp, $getppid, $clock_gettime) = map { $_ + 0 } split /,/, $numbers;

sub instruction { return pack 'SCCL', $_[0], 0, 0, $_[1] }

sub install_filter {
    my ($count) = @_;
    my ($SET_MODE_FILTER, $FLAG_SPEC_ALLOW, $PR_SET_SECCOMP, $MODE_FILTER) = (1, 4, 22, 2);
    my $code = instruction(0x20, 16)         # load the call's first argument, so that the kernel can't cache the answer
        . instruction(0x07, 0)               # copy it to X
        . instruction(0x2c, 0) x $count      # multiply by X
        . instruction(0x06, 0x7fff0000);     # allow the call
    my $program = pack 'S x![P] P', length($code) / 8, $code;
    # Without the flag, kernels before 5.16 also turn on SSBD and STIBP. Those that lack the flag don't do that.
    syscall($seccomp, $SET_MODE_FILTER, $FLAG_SPEC_ALLOW, $program) == 0
        or syscall($prctl, $PR_SET_SECCOMP, $MODE_FILTER, $program, 0, 0) == 0
        or die "labctl: can't install a seccomp filter: $!\n";
}

sub install_filters {
    my ($PR_SET_NO_NEW_PRIVS, $MOST_IN_A_FILTER) = (38, 4000);
    syscall($prctl, $PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 or die "labctl: can't set no_new_privs: $!\n";
    install_filter($MOST_IN_A_FILTER) for 1 .. $multiplications / $MOST_IN_A_FILTER;
    install_filter($multiplications % $MOST_IN_A_FILTER);
}

# Perl's base package has no clock finer than the tick, so this asks the kernel.
sub now_ns {
    my ($CLOCK_MONOTONIC, $timespec) = (1, pack 'l!2', 0, 0);
    syscall($clock_gettime, $CLOCK_MONOTONIC, $timespec) == 0 or die "labctl: clock_gettime: $!\n";
    my ($seconds, $nanoseconds) = unpack 'l!2', $timespec;
    return $seconds * 1e9 + $nanoseconds;
}

# The time of a call in the fastest of many short bursts. Other work on the host can only make a burst slower.
sub call_ns {
    my ($CALLS, $fastest, $bursts) = (200, 9e99, 0);
    my $end = now_ns() + 30e6;
    while ($bursts++ < 10 || now_ns() < $end) {
        my $start = now_ns();
        syscall $getppid for 1 .. $CALLS;
        my $elapsed = now_ns() - $start;
        $fastest = $elapsed if $elapsed < $fastest;
    }
    return $fastest / ($CALLS + 1);
}

if (@command) {
    install_filters();
    exec { $command[0] } @command or die "$command[0]: $!\n";
}
my $without = call_ns();
install_filters();
printf "%.1f\n", call_ns() - $without;
