#!/usr/bin/perl
# Copy a dump's SQL from stdin to stdout, so that psql can restore it into any database of any server.
#
# Argument: the name of that database, which needs no quotes.
# It leaves out owners, privileges, tablespaces, links to other servers, and what --create and --clean add. The
# database's search_path is kept. Exits with a message if the dump is cut short, or has a psql command of its own.
#
# It uses no module, not even strict, so that it runs on the most minimal Perl.

my ($database) = @ARGV;

my $name = qr/(?:"[^"]*")+|[^\s",;]+/;
my $left_out = qr/\A(?:
    GRANT\s | REVOKE\s | ALTER\ DEFAULT\ PRIVILEGES\s | (?:RE)?SET\ SESSION\ AUTHORIZATION\b
  | ALTER\s.*\sOWNER\ TO\ $name;\s*\z
  | (?:CREATE|ALTER|DROP|COMMENT\ ON)\ (?:DATABASE|SUBSCRIPTION|USER\ MAPPING)\s
  | ALTER\ ROLE\s | SECURITY\ LABEL\s | UPDATE\ pg_catalog\.pg_database\s
  | SET\ (?:default_tablespace|default_with_oids|transaction_timeout|idle_in_transaction_session_timeout)\s
  | SET\ default_table_access_method\ =\ heap;
)/xs;

my $statement = "";  # the lines of the current statement so far
my $closing;         # in a string, quoted name or comment: the pattern that reaches its end
my ($has_crlf, $has_header, $has_trailer, $has_created);

sub fail {
    print STDERR "ERROR:  $_[0]\n";
    exit 1;
}

# Follow the quotes and comments of a line. Return true if a statement ends with it.
sub ends_statement {
    my ($line) = @_;
    my $ends = 0;
    while (1) {
        if ($closing) {
            $line =~ /$closing/gc or return 0;
            undef $closing;
        }
        $line =~ /\G\s*(--|\/\*|[Ee]'|\$(?:[A-Za-z_]\w*)?\$|[\w\$\x80-\xff]+|\S)/gc or return $ends;
        my $token = $1;
        return $ends if $token eq "--";
        fail("line $. has a psql command, which pg_dump does not write; remove it") if $token eq "\\";
        if    ($token eq "/*")                { $closing = qr/\*\//; next }
        elsif ($token =~ /\A[Ee]'\z/)         { $closing = qr/\G(?:[^'\\]++|\\.|'')*+'/s }
        elsif ($token =~ /\A(?:['"]|\$\w*\$)\z/) { $closing = qr/\Q$token\E/ }
        $ends = $token eq ";";
    }
}

# A policy can't be made without its roles.
sub create_roles {
    my ($roles) = @_;
    for my $role ($roles =~ /($name)/g) {
        next if $role =~ /\A(?:PUBLIC\z|pg_)/;
        print "DO \$labctl\$ BEGIN CREATE ROLE $role; EXCEPTION WHEN duplicate_object THEN END \$labctl\$;\n";
    }
}

sub copy_rows {
    while (<STDIN>) {
        s/\r\n\z/\n/ if $has_crlf;
        print;
        return if $_ eq "\\.\n" || $_ eq "\\.";
    }
    fail("the dump is cut short, in the rows of a table; dump or copy it again");
}

sub print_statement {
    my ($sql) = @_;
    if ($sql =~ /\AALTER DATABASE $name (SET search_path .*)/s) {
        print "ALTER DATABASE $database $1";
        return;
    }
    return if $sql =~ $left_out;
    # --clean drops each object before the first is created, and the database is empty.
    return if !$has_created && $sql =~ /\A(?:DROP\s|ALTER\s.*\sDROP\s|SELECT pg_catalog\.lo_unlink)/s;
    $has_created = 1 if $sql =~ /\ACREATE\s/i;
    # A new database has this schema already.
    $sql =~ s/\ACREATE SCHEMA public;/CREATE SCHEMA IF NOT EXISTS public;/;
    create_roles($1) if $sql =~ /\ACREATE POLICY $name ON (?:$name)+(?: AS \w+)?(?: FOR \w+)? TO ($name(?:, $name)*)/;
    print $sql;
    copy_rows() if $sql =~ /\ACOPY\s.*\sFROM stdin\b[^;]*;\s*\z/is;
}

while (my $line = <STDIN>) {
    if ($. == 1) {
        $line =~ s/\A\xef\xbb\xbf//;
        $has_crlf = $line =~ /\r\n\z/;
    }
    $line =~ s/\r\n\z/\n/ if $has_crlf;
    if ($statement eq "") {
        $has_header = 1 if $line eq "-- PostgreSQL database dump\n";
        $has_trailer = 1 if $line =~ /\A-- PostgreSQL database dump complete/;
        fail("the dump is from pg_dumpall; dump one database with pg_dump")
            if $line eq "-- PostgreSQL database cluster dump\n";
        next if $line =~ /\A\s*(?:--|\z)/ || $line =~ /\A\\(?:connect|encoding|restrict|unrestrict)\s/;
    }
    $statement .= $line;
    if (ends_statement($line)) {
        print_statement($statement);
        $statement = "";
    }
}
fail("the dump is cut short: pg_dump's last line is missing; dump or copy it again") if $has_header && !$has_trailer;
print $statement;
