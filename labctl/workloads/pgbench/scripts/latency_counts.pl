#!/usr/bin/perl
# Count the latencies in the pgbench_log.* files of the current folder. Each pgbench thread writes one file.
#
# Arguments: FROM TO, in seconds since the start of the load. Only transactions that ended after FROM, and no later
# than TO, are counted. The start of the load is the earliest start of a transaction in any file.
# Prints one line, "SCRIPT LATENCY_US COUNT", for each script (from 0) and latency, rounded to three significant digits.
#
# It uses no module, not even strict, so that it runs on the most minimal Perl.

my ($from_s, $to_s) = @ARGV;

# A line is "client transaction latency_us script epoch_s epoch_us ...", where the time is that of its end.
my $log_line = qr/^\d+ \d+ (\d+) (\d+) (\d+) (\d+)\s/;

opendir my $folder, "." or die "$!\n";
my @files = grep /^pgbench_log\./, readdir $folder;

my $load_start;
for my $file (@files) {
    open my $log, "<", $file or die "$file: $!\n";
    while (<$log>) {
        /$log_line/ or next;
        my $first_start = $3 + ($4 - $1) / 1e6;
        $load_start = $first_start if !$load_start || $first_start < $load_start;
        last;
    }
}

my %counts;
for my $file (@files) {
    open my $log, "<", $file or die "$file: $!\n";
    while (<$log>) {
        /$log_line/ or next;
        my $ended_s = $3 + $4 / 1e6 - $load_start;
        $counts{"$2 " . (0 + sprintf "%.3g", $1)}++ if $ended_s > $from_s && $ended_s <= $to_s;
    }
}
print "$_ $counts{$_}\n" for keys %counts;
