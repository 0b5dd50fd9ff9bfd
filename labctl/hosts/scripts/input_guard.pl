#!/usr/bin/perl
# Run a script with this process's input, and end it if that input stalls or is cut short.
# Arguments: SILENCE_SECONDS BYTES SCRIPT. The exit status is the script's.
#
# A stalled link closes nothing, so the script would wait for ever. And it gets SIGTERM before it sees the end of
# its input, so it never takes a part for the whole.
use strict;

my ($silence_s, $remaining, $script) = @ARGV;
pipe(my $reader, my $writer) or die "pipe: $!\n";
my $child = fork // die "fork: $!\n";
unless ($child) {
    setpgrp;
    open(STDIN, "<&", $reader) or die "dup: $!\n";
    exec "sh", "-c", $script or die "sh: $!\n";
}
setpgrp $child, $child;
close $reader;
$SIG{PIPE} = "IGNORE";
$SIG{ALRM} = sub { kill "KILL", -$child };

COPY: while ($remaining > 0) {
    my $data;
    vec(my $input = "", fileno(STDIN), 1) = 1;
    unless (select($input, undef, undef, $silence_s) > 0 && sysread(STDIN, $data, 65536)) {
        kill "TERM", -$child;
        alarm 60;    # time to remove what it has written
        last;
    }
    $remaining -= length $data;
    while (length $data) {
        my $written = syswrite($writer, $data) or last COPY;
        substr($data, 0, $written) = "";
    }
}
close $writer;
waitpid $child, 0;
exit($? & 127 ? 128 + ($? & 127) : $? >> 8);
