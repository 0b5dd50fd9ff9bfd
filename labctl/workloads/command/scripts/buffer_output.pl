#!/usr/bin/perl
# Copy stdin to stdout through a buffer in memory, so that the writer does not wait for a slow reader.
# Usage: buffer_output.pl LIMIT_BYTES PID
# If the buffer fills, the writer has to wait after all. PID then gets SIGUSR2, once.
use strict;
use Fcntl;

my ($limit, $pid) = @ARGV;
my $BLOCK = 65536;
my ($size, $at_end, $was_full, @blocks) = (0, 0, 0);
fcntl(STDOUT, F_SETFL, fcntl(STDOUT, F_GETFL, 0) | O_NONBLOCK);

while (!$at_end || @blocks) {
    my $is_full = $size >= $limit;
    kill 'USR2', $pid if $is_full && !$was_full++;
    my ($readable, $writable) = ('', '');
    vec($readable, fileno STDIN, 1) = !$at_end && !$is_full ? 1 : 0;
    vec($writable, fileno STDOUT, 1) = @blocks ? 1 : 0;
    next if select($readable, $writable, undef, undef) < 1;

    if (vec($readable, fileno STDIN, 1)) {
        my $count = sysread(STDIN, my $data, $BLOCK);
        if ($count) {
            push @blocks, '' if !@blocks || length $blocks[-1] >= $BLOCK;
            $blocks[-1] .= $data;
            $size += $count;
        }
        else {
            $at_end = 1;
        }
    }
    if (@blocks && (my $count = syswrite(STDOUT, $blocks[0]))) {
        substr($blocks[0], 0, $count, '');
        shift @blocks if $blocks[0] eq '';
        $size -= $count;
    }
}
