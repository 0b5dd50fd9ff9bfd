#!/usr/bin/perl
# Hold the machine's lock, or ask who holds it.
#
#   hold HOLDER SUFFIX  Print "held" and keep the lock until killed, or print "busy" and its holder.
#   ask                 Print the holder, or nothing if the lock is free.
#
# A holder is six fields, separated by tabs: its uid, user, process id and program, which the kernel gives; 1 if
# that user is the caller's own; and the name that the holder sends. A field that is not known is empty.
#
# The lock is an abstract Unix socket: all users see it, it needs no file, and it goes away with its process.
# Other releases of labctl use the same name and protocol, so neither may change.
# Only tests set LABCTL_TEST_LOCK, to make several hosts of one machine.
use strict;
use Socket;

my ($action, $holder, $suffix) = @ARGV;
$SIG{PIPE} = "IGNORE";
$| = 1;

# The first release has LABCTL_HOST_DIR in the name. So where that is set, the lock is two sockets.
my @prefixes = $ENV{LABCTL_TEST_LOCK} // ("", $ENV{LABCTL_HOST_DIR} || ());
my @names = map { "labctl:" . substr($_ . ($suffix // ""), -90) } @prefixes;

sub lines_of {
    open(my $file, "<", shift) or return;
    return <$file>;
}

sub describe {
    my ($pid, $uid, $sent_name) = @_;
    my $user = defined $uid ? getpwuid($uid) : undef;
    my ($program) = $pid ? lines_of("/proc/$pid/comm") : ();
    my @fields = ($uid, $user, $pid || "", $program, defined $uid && $uid == $>, $sent_name);
    s/[\x00-\x1f]//g for @fields;
    return join("\t", @fields) . "\n";
}

# Describe a holder that accepts no connection. Only root can see the open files of another user's process.
sub describe_from_proc {
    my $name = shift;
    my %sockets = map { /^\S+ \S+ \S+ \S+ 0001 \S+ +(\d+) \@\Q$name\E\@*$/ ? ("socket:[$1]" => 1) : () }
        lines_of("/proc/net/unix");
    opendir(my $processes, "/proc") or return describe();
    for my $pid (grep { /^\d+$/ } readdir $processes) {
        opendir(my $files, "/proc/$pid/fd") or next;
        next unless grep { $sockets{ readlink("/proc/$pid/fd/$_") // "" } } readdir $files;
        my ($uid) = map { /^Uid:\s+(\d+)/ } lines_of("/proc/$pid/status");
        return describe($pid, $uid);
    }
    return describe();
}

# Describe the holder, or return nothing if no process listens.
sub ask {
    my $name = shift;
    socket(my $caller, AF_UNIX, SOCK_STREAM, 0) or die "socket: $!\n";
    my ($pid, $uid, $sent_name);
    my $answered = eval {
        local $SIG{ALRM} = sub { die "silent\n" };
        alarm 3;
        if (connect($caller, pack_sockaddr_un("\0$name"))) {
            ($pid, $uid) = unpack("iI", getsockopt($caller, SOL_SOCKET, SO_PEERCRED));
            sysread($caller, $sent_name, 1000);
        }
        alarm 0;
        1;
    };
    return describe($pid, $uid, $sent_name) if defined $uid;
    return $answered ? "" : describe_from_proc($name);
}

# Return a listening socket, or print "busy" and exit.
sub take {
    my $name = shift;
    socket(my $lock, AF_UNIX, SOCK_STREAM, 0) or die "socket: $!\n";
    for (my $tries = 1; !bind($lock, pack_sockaddr_un("\0$name")); $tries++) {
        # If nothing listens, the holder has just ended, is about to listen, or never will.
        if (my $found = ask($name) || $tries == 4 && describe_from_proc($name)) {
            print "busy $found";
            exit;
        }
        select(undef, undef, undef, 0.1);
    }
    listen $lock, 8;
    return $lock;
}

if ($action eq "ask") {
    my ($found) = grep { $_ } map { ask($_) } @names;
    print $found // "";
    exit;
}
my @locks = map { take($_) } @names;
my $all = "";
vec($all, fileno($_), 1) = 1 for @locks;
print "held\n";
while (1) {
    select(my $ready = $all, undef, undef, undef) > 0 or next;
    for my $lock (grep { vec($ready, fileno($_), 1) } @locks) {
        accept(my $caller, $lock) or next;
        print $caller $holder;
        close $caller;
    }
}
